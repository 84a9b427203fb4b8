# Three published networks, each with its own targets and evidence in queries/.
name: demo
networks: models/*.yaml
query: "queries/{network}.yaml"

analyses:
  # Which parameters matter? Each moves alone, by up to half a natural unit.
  sweep: {kind: one_way, parameters: conditional, scale: standard, deltas: {start: -0.5, stop: 0.5, num: 101}}

  # How wrong may each be before the posterior moves by 0.05 nats?
  limits: {kind: tolerance, parameters: conditional, scale: standard, threshold: 0.05}

  # What if all are a little off at once?
  noise:
    kind: monte_carlo
    draws: 1000000
    seed: 1
    uncertainty:
      conditional: {normal: 0.05, scale: standard}
