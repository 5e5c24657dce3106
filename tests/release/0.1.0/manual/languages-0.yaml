settings:
  locale: {language: zh-hans, time_zone: Asia/Shanghai}
channels:
  - {name: on-call, language: en}
