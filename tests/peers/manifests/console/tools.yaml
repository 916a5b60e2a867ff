apiVersion: toolgate/v1
kind: Tool
name: crm.customer_list
description: List the customers that the caller may see, newest first.
readOnly: true
requires: {capabilities: [crm.read], dataScopes: [customer:read]}
parameters:
  type: object
  properties:
    keyword: {type: string, maxLength: 50, description: Part of a name.}
    tier: {type: string, enum: [gold, silver]}
    after: {type: integer, description: The last id of the page before.}
target: {upstream: crm, tool: customer.list}
projection:
  - $.total
  - $.items[*]['id','name']
  - {path: "$.items[*].mobile", mask: last4}
---
apiVersion: toolgate/v1
kind: Tool
name: crm.visit_search
title: 查询带看记录
description: 按客户和日期查询带看记录，只返回当前用户有权查看的数据。
readOnly: true
requires: {capabilities: [crm.read], dataScopes: [customer:read]}
parameters:
  type: object
  required: [客户]
  properties:
    客户: {type: string, description: 客户姓名。}
    period: {$ref: "#/$defs/period"}
    stores: {type: array, items: {type: integer}}
    closed: {type: boolean, default: false}
  $defs:
    period:
      type: object
      properties:
        from: {type: string, format: date}
        to: {type: string, format: date}
target: {upstream: crm, tool: visit.search}
projection: [$.total]
---
apiVersion: toolgate/v1
kind: Tool
name: inventory.stock
description: Say how many of a product are in stock.
readOnly: true
requires: {capabilities: [crm.read], dataScopes: [customer:read]}
target: {upstream: inventory, tool: stock.get}
projection: [$.total]
---
apiVersion: toolgate/v1
kind: Tool
name: helpdesk.ticket_list
description: List a customer's open tickets.
readOnly: true
requires: {capabilities: [crm.read], dataScopes: [customer:read]}
target: {upstream: helpdesk, tool: ticket.list}
projection: [$.total]
---
apiVersion: toolgate/v1
kind: Tool
name: billing.invoice_list
description: List unpaid invoices.
readOnly: true
requires: {capabilities: [billing.read], dataScopes: [invoice:read]}
target: {upstream: billing, path: /invoices}
projection: [$.total]
---
apiVersion: toolgate/v1
kind: Tool
name: billing.refund
description: Refund an invoice.
readOnly: false
requires: {capabilities: [billing.write], dataScopes: [customer:read]}
target: {upstream: billing, method: POST, path: /refunds}
projection: [$.total]
---
apiVersion: toolgate/v1
kind: Tool
name: archive.search
description: Search closed accounts.
readOnly: true
requires: {capabilities: [crm.read], dataScopes: [customer:read]}
target: {upstream: archive, tool: search}
projection: text
