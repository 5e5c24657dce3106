settings:
  digest: {channels: [shop-mail], weekday: friday, hour: 16}
