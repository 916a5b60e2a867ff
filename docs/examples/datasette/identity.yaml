# yaml-language-server: $schema=../../../schemas/manifest.schema.json
apiVersion: toolgate/v1
kind: Identity
issuers:
  - issuer: https://login.example.com
    audience: toolgate
    secret: ${secret:TOOLGATE_JWT_SECRET}
roles:
  sales: {capabilities: [crm.read], dataScopes: [customer:read]}
