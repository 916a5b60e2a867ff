# yaml-language-server: $schema=../../../schemas/manifest.schema.json
apiVersion: toolgate/v1
kind: Upstream
name: jeecg
transport: rest
url: ${JEECG_URL}                # such as https://erp.example.com/jeecg-boot
auth: {type: forward, header: X-Access-Token}
headers:
  X-Tenant-Id: ${caller.tenant}
result:                          # for all of its tools
  unauthorized: {path: $.code, equals: 401}
  denied: {path: $.code, equals: 510}
  success: {path: $.success, equals: true}
---
apiVersion: toolgate/v1
kind: Tool
name: jeecg.user_list
description: Find colleagues by part of their name, twenty to a page.
readOnly: true
requires: {capabilities: [directory.read], dataScopes: [user:read]}
parameters:
  type: object
  properties:
    keyword: {type: string, minLength: 1, maxLength: 50}
    page: {type: integer, minimum: 1, default: 1}
target:
  upstream: jeecg
  path: /sys/user/list
  query:
    realname: "*${args.keyword}*"  # left out when there is no keyword
    pageNo: ${args.page}
    pageSize: 20
projection:
  - $.result.total
  - $.result.records[*]['id','realname']
  - path: $.result.records[*].phone
    mask: last4
