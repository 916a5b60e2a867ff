# yaml-language-server: $schema=../../schemas/manifest.schema.json
apiVersion: toolgate/v1
kind: Tool
name: xiaoqu.property_get
description: Get one property by its id.
readOnly: true
requires:
  capabilities: [xiaoqu.read]
  dataScopes: [property:read]
parameters:
  type: object
  properties:
    id: {type: integer, minimum: 1}
  required: [id]
target:
  upstream: xiaoqu
  tool: property.get
  arguments: # `id` passes under its own name
    tenantId: ${caller.tenant}
projection: # a property that the view hides is `not_found`, like one that does not exist
  - path: $.property
    view: property
audit:
  arguments: [id]
  result: [$.property.id]
