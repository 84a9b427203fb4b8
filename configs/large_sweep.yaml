# A billion scenarios: 20 joint parameters, each at 50 million deltas. Try --dry-run first.
name: large-sweep
networks: models/marks.yaml
targets: [algebra, analysis, statistics]
evidence: {mechanics: 60, vectors: 45}
analyses:
  sweep: {kind: one_way, scale: standard, deltas: {start: -0.1, stop: 0.1, num: 50000000}}
