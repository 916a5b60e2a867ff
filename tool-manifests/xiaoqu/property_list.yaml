# yaml-language-server: $schema=../../schemas/manifest.schema.json
apiVersion: toolgate/v1
kind: Tool
name: xiaoqu.property_list
description: List the properties that the caller may see. A page may be short, so go on while hasMore is true.
readOnly: true
requires:
  capabilities: [xiaoqu.read]
  dataScopes: [property:read]
parameters:
  type: object
  properties:
    keyword: {type: string, maxLength: 50, description: Part of a title or of a community's name.}
    district: {type: string, maxLength: 50, description: Only properties in this district.}
    page: {type: integer, minimum: 1, default: 1}
target:
  upstream: xiaoqu
  tool: property.list.query
  arguments: # `district` and `page` pass under their own names
    query: ${args.keyword}
    pageSize: 20
    tenantId: ${caller.tenant}
projection: # `total` is left out, because it counts the properties that the view hides
  - $.hasMore
  - path: $.items[*]
    view: property
audit:
  result: ["$.items[*].id"]
