# Ranges are stated once. The three analyses take their deltas and distributions from them.
name: tornado
networks: models/machine.yaml
targets: [X5]
evidence: {X2: 4}
ranges:
  - {parameter: "intercept(X1)", low: 1, high: 3.5, distribution: triangular}
  - {parameter: "coef(X3|X1)", low: 1.5, high: 2.5, distribution: normal}
  - {parameter: "coef(X5|X4)", low: 1.8, high: 2.1}
  - {parameter: "resid(X3)", low: 0.5, high: 2, distribution: lognormal, name: noise}
  - {parameter: "resid(X5)", low: 1.5, high: 6, distribution: lognormal, name: noise}
analyses:
  tornado: {kind: one_way}
  limits: {kind: tolerance, threshold: 0.1}
  draws: {kind: monte_carlo, draws: 100000, seed: 1}
