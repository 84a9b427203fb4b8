targets: [D]
evidence: {A: 7, C: 17}
