# yaml-language-server: $schema=../../schemas/manifest.schema.json
# `toolgate test` runs these offline. Every record in them is sample data.
apiVersion: toolgate/v1
kind: Test
tool: xiaoqu.agent_list
cases:
  - name: hides identity cards and masks mobiles
    caller: {tenant: t1, user: u1, roles: [sales]}
    arguments: {keyword: sample}
    upstream:
      result:
        total: 1
        items: [{id: 7, name: Sample Agent, store: North, mobile: "13800000007", idCard: X-1}]
    expect:
      sent: {query: sample, page: 1, pageSize: 20, tenantId: t1}
      result:
        total: 1
        items: [{id: 7, name: Sample Agent, store: North, mobile: "*******0007"}]
  - name: lets no model choose the tenant
    caller: {tenant: t1, user: u1, roles: [sales]}
    arguments: {tenantId: t2}
    expect: {error: invalid_arguments, sent: null}
  - name: refuses a caller without the role
    caller: {tenant: t1, user: u2}
    expect: {error: forbidden, sent: null}
  - name: fails when the list is renamed
    upstream: {result: {total: 1, records: [{id: 7}]}}
    expect: {error: unexpected_result}
---
apiVersion: toolgate/v1
kind: Test
tool: xiaoqu.agent_count
cases:
  - name: counts within the caller's tenant
    caller: {tenant: t2, user: u1, roles: [sales]}
    upstream: {result: {count: 42, payroll: 100000}}
    expect:
      sent: {tenantId: t2}
      result: {count: 42}
  - name: is not one of the sales assistant's tools
    caller: {tenant: t1, user: u1, roles: [sales], agent: sales-assistant}
    expect: {error: unknown_tool}
  - name: reports the CRM's refusal
    upstream: {status: 403}
    expect: {error: upstream_denied}
---
apiVersion: toolgate/v1
kind: Test
tool: xiaoqu.property_list
cases:
  - name: shows only an owner's name and the end of their mobile
    caller: {tenant: t1, user: u1, roles: [sales], agent: sales-assistant}
    arguments: {district: North, page: 2}
    upstream:
      result:
        total: 21
        items:
          - id: 1234567890123456789
            title: Sample flat
            price: 3200000
            floorPrice: 2900000
            owner: {name: Sample Owner, mobile: "13800000009", idCard: X-2}
    expect:
      sent: {district: North, page: 2, pageSize: 20, tenantId: t1}
      result:
        total: 21
        items:
          - id: 1234567890123456789
            title: Sample flat
            price: 3200000
            owner: {name: Sample Owner, mobile: "*******0009"}
  - name: needs the data scope for properties
    caller: {tenant: t1, user: u1, capabilities: [xiaoqu.read], dataScopes: [agent:read]}
    expect: {error: forbidden, sent: null}
  - name: reports the CRM's error
    upstream: {error: no such district}
    expect: {error: upstream_error}
