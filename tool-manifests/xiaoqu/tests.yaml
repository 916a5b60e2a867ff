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
  - name: shows a sales agent only the properties that they listed
    caller: {tenant: t1, user: u1, roles: [sales], agent: sales-assistant, profile: {stores: [B]}}
    arguments: {district: North, page: 2}
    upstream: &properties
      result:
        total: 24
        hasMore: false
        items:
          - {id: 1, tenantId: t1, store: A, listedBy: u1}
          - {id: 2, tenantId: t1, store: B, listedBy: u2}
          - {id: 3, tenantId: t1, store: C, listedBy: u2}
          - {id: 4, tenantId: t2, store: B, listedBy: u1}
    expect:
      sent: {district: North, page: 2, pageSize: 20, tenantId: t1}
      result: {hasMore: false, items: [{id: 1}]}
  - name: shows a manager those of their stores too
    caller: {tenant: t1, user: u1, roles: [manager], profile: {stores: [B]}}
    upstream: *properties
    expect:
      result: {hasMore: false, items: [{id: 1}, {id: 2}]}
  - name: shows an analyst those of the whole tenant, and no other
    caller: {tenant: t1, user: u9, roles: [analyst]}
    upstream: *properties
    expect:
      result: {hasMore: false, items: [{id: 1}, {id: 2}, {id: 3}]}
  - name: fails when the tenant's member is renamed
    upstream: {result: {items: [{id: 1, tenant: t1, listedBy: u1}]}}
    expect: {error: unexpected_result}
  - name: needs the data scope for properties
    caller: {tenant: t1, user: u1, capabilities: [xiaoqu.read], dataScopes: [agent:read]}
    expect: {error: forbidden, sent: null}
  - name: reports the CRM's error
    upstream: {error: no such district}
    expect: {error: upstream_error}
---
apiVersion: toolgate/v1
kind: Test
tool: xiaoqu.property_get
cases:
  - name: hides the owner's numbers and the floor price from a sales agent
    caller: {tenant: t1, user: u1, roles: [sales]}
    arguments: {id: 1234567890123456789}
    upstream: &property
      result:
        property:
          id: 1234567890123456789
          tenantId: t1
          store: A
          listedBy: u1
          floorPrice: 2900000
          note: Call 13800000008 first.
          owner: {name: Sample Owner, mobile: "13800000009", idCard: X-2}
    expect:
      sent: {id: 1234567890123456789, tenantId: t1}
      result:
        property:
          id: 1234567890123456789
          note: Call [phone] first.
          owner: {name: Sample Owner, mobile: "*******0009"}
  - name: shows them to the store's manager
    caller: {tenant: t1, user: u2, roles: [manager], profile: {stores: [A]}}
    arguments: {id: 1234567890123456789}
    upstream: *property
    expect:
      result:
        property:
          id: 1234567890123456789
          floorPrice: 2900000
          note: Call 13800000008 first.
          owner: {name: Sample Owner, mobile: "13800000009"}
  - name: does not find another tenant's property
    caller: {tenant: t2, user: u1, roles: [analyst]}
    arguments: {id: 1234567890123456789}
    upstream: *property
    expect: {error: not_found}
  - name: says the same of a property that does not exist
    arguments: {id: 9}
    upstream: {result: {property: null}}
    expect: {error: not_found}
