"""What the transport, the middleware and the proxy share: one HTTP response in, and a sound one out."""
