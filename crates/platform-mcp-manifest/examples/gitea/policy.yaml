version: 1

tests:
  - as: &support { issuer: api-key, subject: sam, groups: [support] }
    call: close_issue
    with: { repo: site, index: 1 }
    expect: allowed
    sends:
      method: PATCH
      path: /api/v1/repos/acme/site/issues/1
      headers: { Sudo: sam }
      body: { state: closed }
    reply: { json: { number: 1, state: closed, user: { email: a@example.com } } }
    shows: { number: 1, state: closed }

  - { as: *support, call: close_issue, with: { repo: infra, index: 1 }, expect: denied }

  - as: &platform { issuer: api-key, subject: pat, groups: [platform] }
    call: close_issue
    with: { repo: infra, index: 1 }
    expect: allowed

  - { as: *platform, call: delete_issue, with: { repo: infra, index: 1 }, expect: approval_required }

  - { as: *platform, call: list_issues, with: { repo: Payroll }, expect: denied }

  - name: auditors do not even see the tools that write
    as: { issuer: api-key, subject: al, groups: [auditors] }
    call: close_issue
    with: { repo: site, index: 1 }
    expect: unknown_tool
