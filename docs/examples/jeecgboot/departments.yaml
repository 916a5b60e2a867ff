# yaml-language-server: $schema=../../../schemas/manifest.schema.json
apiVersion: toolgate/v1
kind: View
name: department-record
rows:
  anyOf:
    - requires: {dataScopes: [record:all]}
    - requires: {dataScopes: [record:department]}
      where: {sysOrgCode: "${profile.orgCode}"}
    - where: {createBy: "${profile.username}"}
projection:
  - $['id','name']
  - {path: $.salaryMoney, requires: {capabilities: [hr.read]}}
---
apiVersion: toolgate/v1
kind: Tool
name: jeecg.record_list
description: List the records that the caller may see. A page may be short.
readOnly: true
requires: {capabilities: [directory.read], dataScopes: [record:read]}
parameters:
  type: object
  properties:
    pageNo: {type: integer, minimum: 1, default: 1}
target:
  upstream: jeecg
  path: /test/jeecgDemo/list     # JeecgBoot's sample table; put your own here
  query: {pageSize: 20}
projection:
  - {path: "$.result.records[*]", view: department-record}
