# yaml-language-server: $schema=../../../schemas/manifest.schema.json
apiVersion: toolgate/v1
kind: Upstream
name: datasette-as-user
transport: rest
url: ${DATASETTE_URL}
auth: {type: bearer, token: "${secret:DATASETTE_TOKEN}"}
headers:
  X-Tenant: ${caller.tenant}
  X-User: ${caller.user}
---
apiVersion: toolgate/v1
kind: Tool
name: customers.mine
description: List the caller's own customers.
readOnly: true
requires: {capabilities: [crm.read], dataScopes: [customer:read]}
target:
  upstream: datasette-as-user
  path: /crm/mine.json
  query: {_shape: objects}
projection:
  - {path: "$.rows[*]", view: customer}
