connections:
  - name: feishu
    kind: feishu
    config: {app_id: cli_a1b2c3}  # for Lark, add url: https://open.larksuite.com
    secrets: {app_secret: "${env:FEISHU_APP_SECRET}"}
  - name: slack
    kind: slack
    secrets: {bot_token: "${env:SLACK_BOT_TOKEN}", app_token: "${env:SLACK_APP_TOKEN}"}
channels:
  - {name: shop-feishu, kind: chat, connection: feishu, address: oc_a0553eda9014}
  - {name: shop-slack, kind: chat, connection: slack, address: C0123456789}
routes:
  - name: fallback
    levels:
      - {channels: [shop-feishu, shop-slack]}
chat_identities:
  - {connection: feishu, chat_user: ou_7d8a6e6df762, user: admin}
  - {connection: slack, chat_user: U0123456789, user: admin}
