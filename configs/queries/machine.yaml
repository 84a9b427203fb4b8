targets: [X5]
cases: machine_cases.csv
