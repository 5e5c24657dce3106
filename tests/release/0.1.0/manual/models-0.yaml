connections:
  - name: model
    kind: llm
    config: {base_url: "https://llm.example.com/v1", model: your-model, input_price: 0.5, output_price: 2}
    secrets: {api_key: "${env:MODEL_KEY}"}
