connections:
  - name: queues
    kind: mcp
    config: {url: "https://queues.example.com/mcp", tools: [depth]}
    secrets: {token: "${env:QUEUES_TOKEN}"}
