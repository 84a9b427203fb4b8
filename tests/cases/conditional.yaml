name: conditional
networks:
  machine: ../../configs/models/machine.yaml
  river: {path: ../../configs/models/river.yaml, targets: [D], evidence: {A: 7, C: 17}}
targets: [X1, X4]
cases:
  output: {X5: 11}
  both: {X2: 4, X5: -1}
  nothing: {}
analyses:
  means_held:
    kind: one_way
    networks: [machine]
    parameters: &all ["intercept(X1)", "intercept(X3)", "coef(X3|X1)", "coef(X5|X4)", "resid(X1)", "resid(X3)"]
    deltas: [-1.5, -0.5, 0.5]
  intercepts_held: {kind: one_way, networks: [machine], parameters: *all, deltas: [-0.2, 0.2], scale: relative, hold: intercepts}
  slopes: {kind: derivatives, networks: [machine], parameters: *all}
  two_way:
    kind: grid
    networks: [river]
    axes:
      level: {parameter: "mean(A)", deltas: [-1, 0, 1]}
      link: {parameter: "cov(C,D)", deltas: [-5, -0.5, 0.5]}
