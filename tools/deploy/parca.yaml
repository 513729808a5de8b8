# The agent serves profiles only to root and its group: sudo usermod -aG gctrace-readers parca
# From another host or a pod, start the agent with --token-file, and send the token as below.
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: gctrace
    scrape_interval: 60s
    static_configs:
      - targets: ["127.0.0.1:9464"]
    # authorization:
    #   credentials_file: /etc/parca/gctrace-token
    profiling_config:
      pprof_config:
        memory:
          enabled: true
          path: /debug/pprof/allocs
        # Parca asks for these unless told not to, and only Go has them.
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}
        process_cpu: {enabled: false}
