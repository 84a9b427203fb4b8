# With no evidence and no targets the comparison is of the joint distribution, as in bnmonitor.
name: marks
networks: ../../configs/models/marks.yaml
analyses:
  sweep: {kind: one_way, deltas: [-100, -10, -1, 1, 10, 100], measures: [reverse_kl, jeffreys]}
