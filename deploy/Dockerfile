# From the repository's root: docker build -f deploy/Dockerfile -t streamkit .
FROM python:3.13-slim
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY streamkit streamkit
RUN pip install --no-cache-dir '.[serve]'

WORKDIR /
USER 65534
ENV STREAMKIT_HOST=0.0.0.0
EXPOSE 8100
ENTRYPOINT ["streamkit", "serve"]
