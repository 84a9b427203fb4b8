name: refused
networks: ../../configs/models/machine.yaml
targets: [X5]
evidense: {X2: 4}
analyses:
  posterior: {kind: propagate}
