# yaml-language-server: $schema=../../schemas/manifest.schema.json
apiVersion: toolgate/v1
kind: Tool
name: xiaoqu.property_list
description: List the properties that the caller may see, twenty to a page.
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
projection: # the names of these fields are assumptions: adapt them to your deployment
  - $.total
  - $.items[*]['id','title','community','district','price','area','rooms','status']
  - $.items[*].owner.name
  - path: $.items[*].owner.mobile
    mask: last4
