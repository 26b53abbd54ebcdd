# Prometheus alert rules: name this file under `rule_files`. The thresholds are a start, to be set from your own traffic.
# A share is judged only once a model has had about 20 responses in the window.
groups:
  - name: streamkit
    rules:
      - alert: StreamkitResponsesFail
        expr: |
          sum by (model) (increase(streamkit_responses_total{outcome="failed"}[10m]))
            / (sum by (model) (increase(streamkit_responses_total[10m])) >= 20) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.model }}'s responses fail."
          description: streamkit_responses_with_error_total has the kinds, and the log has each one's remedy.

      # Misspelt names are counted as `unknown`, and are always refused.
      - alert: StreamkitUpstreamRefuses
        expr: |
          sum by (model) (increase(streamkit_responses_total{outcome="refused"}[10m]))
            / (sum by (model) (increase(streamkit_responses_total{model!="unknown"}[10m])) >= 20) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The upstream refuses {{ $value | humanizePercentage }} of the requests for {{ $labels.model }}."
          description: The log has each status, under the kind `http`.

      - alert: StreamkitMendsOften
        expr: |
          sum by (model) (increase(streamkit_responses_total{outcome="mended"}[1h]))
            / (sum by (model) (increase(streamkit_responses_total[1h])) >= 20) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.model }}'s responses need mending."
          description: The server's tool or reasoning parser may not suit the model. Run `streamkit check`.

      - alert: StreamkitUnknownMarkup
        expr: |
          sum by (model) (increase(streamkit_responses_with_notice_total{kind="unknown_markup"}[1h]))
            / (sum by (model) (increase(streamkit_responses_total[1h])) >= 20) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} writes markup that no dialect knows, so calls may be lost."
          description: Run `streamkit survey` on the saved exchanges.

      - alert: StreamkitSecondTries
        expr: |
          sum by (model) (increase(streamkit_second_tries_total[1h]))
            / (sum by (model) (increase(streamkit_responses_total[1h])) >= 20) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.model }}'s steps are generated twice."
          description: Each costs a whole generation. The log has the causes, under the kind `second_try`.

      - alert: StreamkitSlowFirstToken
        expr: |
          histogram_quantile(0.95, sum by (model, le) (rate(streamkit_model_first_token_seconds_bucket[10m]))) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One in twenty of {{ $labels.model }}'s responses has no output after 30 s."
          description: A response that is not streamed counts its whole generation.
