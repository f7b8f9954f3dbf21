version: 1

permissions:
  repo.read: Read the repository

tools:
  - name: git_log
    description: List recent commits, newest first.
    permission: repo.read
    annotations: { read_only: true }
    input_schema:
      type: object
      properties:
        limit: { type: integer, minimum: 1, maximum: 500, default: 20 }
        path: { type: string, description: Only commits that touch this file or folder. }
    command:
      program: git
      args: [log, --no-color, --date=short, "--format=%h %ad %an: %s", "--max-count={limit}", ["--", "{path}"]]

  - name: git_search
    description: Find the lines of tracked files that hold some text.
    permission: repo.read
    annotations: { read_only: true }
    input_schema:
      type: object
      properties:
        text: { type: string, minLength: 1, description: The exact text to find. }
        path: { type: string, description: Only search this file or folder. }
      required: [text]
    command:
      program: git
      # Joined to `-e`, the text may begin with a dash and still cannot be an option.
      args: [grep, --no-color, -I, --line-number, --fixed-strings, "-e{text}", ["--", "{path}"]]
      ok_exit_codes: [0, 1] # 1 means that nothing was found

  - name: git_blame
    description: Show which commit last changed each line of a committed file.
    permission: repo.read
    annotations: { read_only: true }
    input_schema:
      type: object
      properties:
        path: { type: string }
        lines: { type: string, pattern: "^[0-9]+,[0-9]+$", description: "First and last line, such as 10,40." }
      required: [path]
    command:
      program: git
      args: [blame, --no-textconv, --date=short, "-L{lines}", HEAD, "--", "{path}"]
