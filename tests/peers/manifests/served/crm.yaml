apiVersion: toolgate/v1
kind: Identity
issuers:
  - issuer: https://login.example.com
    audience: toolgate
    secret: ${secret:TOOLGATE_JWT_SECRET}
roles:
  reader: {capabilities: [peer.read], dataScopes: [peer:read]}
---
apiVersion: toolgate/v1
kind: Upstream
name: crm
url: ${CRM_URL}
timeout: 60s
---
apiVersion: toolgate/v1
kind: Tool
name: crm.customer
description: Look up one customer.
readOnly: true
requires: {capabilities: [peer.read], dataScopes: [peer:read]}
parameters:
  type: object
  properties:
    id: {type: integer, minimum: 1}
  required: [id]
target: {upstream: crm, tool: customer}
projection:
  - $['id','name']
  - {path: $.mobile, mask: last4}
---
# Its result is a list, which the older revisions cannot carry as structuredContent.
apiVersion: toolgate/v1
kind: Tool
name: crm.customers
description: List the customers.
readOnly: true
requires: {capabilities: [peer.read], dataScopes: [peer:read]}
target: {upstream: crm, tool: customers_as_dicts}
result: {source: blocks}
projection:
  - $[*].id
---
apiVersion: toolgate/v1
kind: Tool
name: crm.payroll
description: Look up a salary.
readOnly: true
requires: {capabilities: [payroll.read], dataScopes: [peer:read]}
target: {upstream: crm, tool: customer, arguments: {id: 1}}
projection: [$.id]
