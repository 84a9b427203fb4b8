targets: [statistics]
evidence: {mechanics: 60, analysis: 35}
