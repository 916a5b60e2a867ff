# yaml-language-server: $schema=../../schemas/manifest.schema.json
apiVersion: toolgate/v1
kind: Tool
name: xiaoqu.agent_list
description: List the sales agents that the caller may see.
readOnly: true
requires:
  capabilities: [xiaoqu.read]
  dataScopes: [agent:read]
parameters:
  type: object
  properties:
    keyword: {type: string, maxLength: 50}
    page: {type: integer, minimum: 1, default: 1}
target:
  upstream: xiaoqu
  tool: agent.list.query
  arguments: # `page` is not mentioned, so it passes under its own name
    query: ${args.keyword}
    pageSize: 20
    tenantId: ${caller.tenant}
projection: # the names of these fields are assumptions: adapt them to your deployment
  - $.total
  - $.items[*]['id','name','store']
  - path: $.items[*].mobile
    mask: last4
