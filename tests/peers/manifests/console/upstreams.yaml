# One upstream in each state that the console can show.
apiVersion: toolgate/v1
kind: Identity
issuers:
  - issuer: https://login.example.com
    audience: toolgate
    secret: ${secret:TOOLGATE_JWT_SECRET}
roles:
  sales: {capabilities: [crm.read, billing.read, billing.write], dataScopes: [customer:read]}
  admin: {capabilities: [toolgate.admin]}
---
apiVersion: toolgate/v1
kind: Upstream
name: crm
url: ${SHOP_URL}/crm
headers:
  X-Api-Key: ${secret:SHOP_KEY}
---
apiVersion: toolgate/v1
kind: Upstream
name: inventory
url: ${SHOP_URL}/inventory
---
apiVersion: toolgate/v1
kind: Upstream
name: helpdesk
url: ${SHOP_URL}/helpdesk
---
apiVersion: toolgate/v1
kind: Upstream
name: billing
transport: rest
url: ${SHOP_URL}/billing
---
apiVersion: toolgate/v1
kind: Upstream
name: archive
enabled: false
transport: sse
url: ${ARCHIVE_URL}
---
apiVersion: toolgate/v1
kind: Agent
name: sales-assistant
tools: ["crm.*"]
