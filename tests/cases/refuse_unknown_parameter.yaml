name: refused
networks: ../../configs/models/machine.yaml
targets: [X5]
analyses:
  sweep: {kind: one_way, parameters: ["mean(X9)"], deltas: [1]}
