# yaml-language-server: $schema=../../../schemas/manifest.schema.json
apiVersion: toolgate/v1
kind: Upstream
name: datasette
transport: rest
url: ${DATASETTE_URL}
auth: {type: bearer, token: "${secret:DATASETTE_TOKEN}"}
---
apiVersion: toolgate/v1
kind: View
name: customer
rows:
  where:
    tenant: ${caller.tenant}
projection:
  - $['id','name','note']
  - {path: $.phone, mask: last4, unmaskFor: {capabilities: [pii.read]}}
---
apiVersion: toolgate/v1
kind: Policy
name: company
neverReturn: ["password*"]
scrub: {find: [phone, email], unmaskFor: {capabilities: [pii.read]}}
---
apiVersion: toolgate/v1
kind: Tool
name: customers.list
description: List customers in the order of their ids, twenty to a page, or search them by name.
readOnly: true
requires: {capabilities: [crm.read], dataScopes: [customer:read]}
parameters:
  type: object
  properties:
    name: {type: string, maxLength: 50, description: Part of a name.}
    after: {type: integer, minimum: 0, description: The last id of the previous page.}
target:
  upstream: datasette
  path: /crm/customers.json
  query:
    tenant: ${caller.tenant}
    name__contains: ${args.name}
    id__gt: ${args.after}
    _size: 20
    _shape: objects
projection:
  - {path: "$.rows[*]", view: customer}
audit: {result: ["$.rows[*].id"]}
---
apiVersion: toolgate/v1
kind: Tool
name: customers.get
description: Get one customer.
readOnly: true
requires: {capabilities: [crm.read], dataScopes: [customer:read]}
parameters:
  type: object
  properties:
    id: {type: integer, minimum: 1}
  required: [id]
target:
  upstream: datasette
  path: /crm/customers/${args.id}.json
  query: {_shape: array, _nl: "on"}      # the row itself, with no list around it
projection:
  - {path: $, view: customer}
audit: {arguments: [id], result: [$.id]}
