version: 1

permissions:
  forge.read: Read issues and files
  forge.write: Open, comment on, label and close issues
  forge.delete: Delete issues
  forge.approve: Approve the deletion of an issue

apis:
  gitea:
    base_url: ${GITEA_URL}/api/v1
    openapi: swagger.v1.json
    headers:
      Authorization: token ${GITEA_TOKEN} # an administrator's, which Sudo needs
      Sudo: "{caller.subject}" # Gitea acts as the caller, with the caller's own rights
    fixed: { owner: acme }
    reply: { redact: { patterns: [email] } } # in files, issues and errors alike

tools:
  - name: list_issues
    description: List issues. Filter by label names, separated by commas.
    permission: forge.read
    annotations: { read_only: true }
    http: { api: gitea, operation: issueListIssues }
    fixed: { type: issues }
    only: [repo, state, labels, q, page, limit]
    reply:
      select: [number, title, state, labels.name, user.login]
      headers: [X-Total-Count]

  - name: read_file
    description: Read a file of a repository.
    permission: forge.read
    annotations: { read_only: true }
    http: { api: gitea, operation: repoGetRawFile, slashes: [filepath] }
    rename: { filepath: path }
    record: [repo, path]

  - name: open_issue
    description: Open an issue.
    permission: forge.write
    http: { api: gitea, operation: issueCreateIssue }
    only: [repo, title, body]
    record: [repo]
    reply: { select: [number, title, user.login] }

  - name: comment_on_issue
    permission: forge.write
    http: { api: gitea, operation: issueCreateComment }
    record: [repo, index]
    reply: { select: [id, body, user.login] }

  - name: label_issue
    description: Add labels to an issue, by name.
    permission: forge.write
    http: { api: gitea, operation: issueAddLabel }
    record: [repo, index]
    reply: { select: [name] }

  - name: close_issue
    description: Close an issue.
    permission: forge.write
    http: { api: gitea, operation: issueEditIssue }
    fixed: { state: closed }
    only: [repo, index]
    record: [repo, index]
    reply: { select: [number, state] }

  - name: delete_issue
    description: Delete an issue and its comments for good.
    permission: forge.delete # its grant needs a lead's approval
    http: { api: gitea, operation: issueDelete }
    record: [repo, index]
