settings:
  retention: {evidence: 30d, incidents: 730d, audit: 1095d}
