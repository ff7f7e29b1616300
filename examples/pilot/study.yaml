end: 2025-02-05
zone: UTC
people: [P001, P002, P003, P004, P005]
private: true
questions:
  - task: attention
    text: Which of these will get the most attention?
    answers: [work, family, leisure, errands]
    at: ["00:00", "06:00", "12:00", "18:00"]
    horizon: 6h
    primary: true
entrants: # with no command or llm, since main.go gives the models
  - {name: informed, tier: L2}
  - {name: counter, tier: L0}
