global:
  scrape_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: gctrace
    static_configs:
      - targets: ["127.0.0.1:9464"]
    # For agents with --token-file and --tls-cert:
    # scheme: https
    # authorization:
    #   credentials_file: /etc/prometheus/gctrace-token
    #
    # For the DaemonSet, in place of static_configs. Its `namespace` and `container` labels are
    # those of the traced process, so add none of those names here.
    # kubernetes_sd_configs:
    #   - role: pod
    #     namespaces: {names: [gctrace]}
    # relabel_configs:
    #   - source_labels: [__meta_kubernetes_pod_node_name]
    #     target_label: instance
