# Susi 2007, examples 2.11, 3.1, 3.2 and 3.5.
name: one-way
networks: ../models/machine.yaml
targets: [X5]
evidence: {X2: 4}
analyses:
  posterior: {kind: propagate, targets: [X1, X3, X4, X5]}
  experts:
    kind: scenarios
    scenarios:
      mu5:
        mean(X5): 2
      mu2:
        mean(X2): 3
      sigma55:
        var(X5): -2
      sigma22:
        var(X2): 3
      sigma52:
        cov(X5,X2): 1
      bystander:
        mean(X3): -1
        var(X3): 1
      together:
        mean(X5): 2
        mean(X2): 3
        var(X5): -2
        var(X2): 3
        cov(X2,X5): 1
  curves:
    kind: one_way
    parameters: ["mean(X5)", "mean(X2)", "var(X5)", "var(X2)", "cov(X2,X5)", "evidence(X2)", "var(X3)"]
    deltas: {start: -3.5, stop: 3.5, num: 8}
  independent:
    kind: one_way
    targets: [X1]
    parameters: ["mean(X1)", "mean(X2)", "var(X1)", "var(X2)", "cov(X1,X2)"]
    deltas: [-0.25, 0, 0.25]
