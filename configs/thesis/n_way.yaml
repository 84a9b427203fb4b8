# Susi 2007, examples 3.4 and 3.6.
name: n-way
networks: ../models/machine.yaml
targets: [X3, X4, X5]
evidence: {X1: 2, X2: 4}
analyses:
  blocks:
    kind: n_way
    threshold: 0.1
    perturbation:
      mean(X3): -2
      mean(X4): -1
      mean(X2): 2
      var(X3): 2
      var(X4): 1
      var(X5): 2
      cov(X4,X5): 2
      var(X2): 3
      cov(X1,X3): -1
      cov(X2,X5): 1
