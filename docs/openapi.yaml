openapi: '3.1.0'

info:
  title: Trimus coordinator
  version: '1'
  description: |
    Every route under `/v1`. reference/topics/api.md explains them, and a2a.md beside it has the A2A routes.

    - `x-access` is what an operation takes. Mostly that is a token's least role: `viewer`, `member`, `admin` or
      `operator`. Otherwise it is a `worker_certificate`, a `renewable_certificate` (the same, which may have
      expired within the grace period), an `invitation` in the body, or `none`.
    - Replies may gain fields, so ignore those that you do not know.
    - An unknown query parameter is refused. So is an unknown field, except in the worker and peer protocols.
    - Requests are read leniently: null counts as absent, and a number or boolean may be written as text.

servers:
  - url: https://{address}
    description: Trust the coordinator's `ca.pem`.
    variables: {address: {default: 'localhost:7443'}}

security: [{token: []}, {session: []}]

tags:
  - {name: Access, description: 'Companies, tokens and the audit record.'}
  - {name: Tasks, description: 'Tasks, their runs and logs, usage and prices.'}
  - {name: Files, description: 'Workspaces in, and patches and artifacts out.'}
  - {name: Secrets, description: Values that tasks get and nobody reads back.}
  - {name: Agents, description: Presets for tasks.}
  - {name: Egress, description: The allowlist and its denials.}
  - {name: Workers, description: Inviting and steering workers.}
  - {name: Peers, description: Other instances and A2A agents.}
  - {name: Activity, description: Figures over time.}
  - {name: Console, description: Signing a browser in.}
  - {name: Worker protocol, description: What a worker calls. Each call is safe to repeat.}
  - {name: Peer protocol, description: 'What an instance that joined calls, beside the worker protocol.'}

paths:
  /v1/whoami:
    get:
      operationId: whoami
      tags: [Access]
      summary: Show the caller's token
      x-access: viewer
      responses:
        '200':
          description: The token, and the version.
          content: {application/json: {schema: {$ref: '#/components/schemas/Identity'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies:
    get:
      operationId: listCompanies
      tags: [Access]
      summary: List the companies that the caller can see
      x-access: viewer
      parameters:
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: By id.
          content: {application/json: {schema: {$ref: '#/components/schemas/CompanyPage'}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      operationId: createCompany
      tags: [Access]
      summary: Make a company
      x-access: operator
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/CompanyRequest'}}}
      responses:
        '200':
          description: It was there already.
          content: {application/json: {schema: {$ref: '#/components/schemas/Company'}}}
        '201':
          description: The new company.
          content: {application/json: {schema: {$ref: '#/components/schemas/Company'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}:
    parameters:
      - {$ref: '#/components/parameters/Company'}
    post:
      operationId: updateCompany
      tags: [Access]
      summary: Change a company's fair share or storage quotas
      x-access: operator
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/ShareRequest'}}}
      responses:
        '200':
          description: The company.
          content: {application/json: {schema: {$ref: '#/components/schemas/Company'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/tokens:
    get:
      operationId: listTokens
      tags: [Access]
      summary: List tokens
      x-access: admin
      parameters:
        - {$ref: '#/components/parameters/CompanyFilter'}
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: Oldest first.
          content: {application/json: {schema: {$ref: '#/components/schemas/TokenPage'}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      operationId: createToken
      tags: [Access]
      summary: Make a token
      x-access: admin
      security: [{token: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/TokenRequest'}}}
      responses:
        '201':
          description: The token, with its secret.
          content: {application/json: {schema: {$ref: '#/components/schemas/IssuedToken'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/tokens/{id}:
    parameters:
      - {$ref: '#/components/parameters/TokenId'}
    delete:
      operationId: revokeToken
      tags: [Access]
      summary: Revoke a token
      description: The invitations that it made end with it, and its unfinished tasks are cancelled.
      x-access: admin
      parameters:
        - name: keep_tasks
          in: query
          description: Lets its queued and running tasks go on.
          schema: {type: boolean, default: false}
      responses:
        '200':
          description: The token.
          content: {application/json: {schema: {$ref: '#/components/schemas/RevokedToken'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/audit:
    get:
      operationId: listAuditRecords
      tags: [Access]
      summary: List who changed what
      x-access: admin
      parameters:
        - name: action
          in: query
          description: Such as `token.create`, or `token` for all of that kind.
          schema: {type: string}
        - {name: actor, in: query, schema: {type: string}}
        - {name: target, in: query, schema: {type: string}}
        - {name: since, in: query, schema: {type: string, format: date-time}}
        - {name: until, in: query, schema: {type: string, format: date-time}}
        - {$ref: '#/components/parameters/CompanyFilter'}
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: Newest first.
          content: {application/json: {schema: {$ref: '#/components/schemas/AuditRecordPage'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/tasks:
    parameters:
      - {$ref: '#/components/parameters/Company'}
    get:
      operationId: listTasks
      tags: [Tasks]
      summary: List tasks
      x-access: viewer
      parameters:
        - {name: state, in: query, schema: {$ref: '#/components/schemas/State'}}
        - name: tag
          in: query
          description: A task must have all of them.
          explode: false
          schema: {type: array, items: {$ref: '#/components/schemas/TagPattern'}}
        - {name: agent, in: query, schema: {$ref: '#/components/schemas/Name'}}
        - name: worker
          in: query
          description: The name of the worker or peer of its latest run.
          schema: {type: string}
        - name: search
          in: query
          description: A part of its summary, in any case, or the start of its id.
          schema: {type: string, maxLength: 200}
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: Newest first.
          content: {application/json: {schema: {$ref: '#/components/schemas/TaskSummaryPage'}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      operationId: submitTask
      tags: [Tasks]
      summary: Submit a task, or an array of them
      description: >-
        An array is stored all or none, and a refusal begins with the place of the task, as in `[3]:`. The whole
        array is held to the size limits of one task.
      x-access: member
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Submission'}
      responses:
        '200':
          description: Nothing is new. This is the task, or the tasks, that already had the `idempotency_key`.
          content: {application/json: {schema: {$ref: '#/components/schemas/Submitted'}}}
        '201':
          description: The new task, or the array's tasks.
          content: {application/json: {schema: {$ref: '#/components/schemas/Submitted'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/tasks/{id}:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/TaskId'}
    get:
      operationId: getTask
      tags: [Tasks]
      summary: Show a task
      description: With `wait`, the reply is held until the task has ended.
      x-access: viewer
      parameters:
        - {$ref: '#/components/parameters/Wait'}
      responses:
        '200':
          description: The task.
          content: {application/json: {schema: {$ref: '#/components/schemas/Task'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      operationId: deleteTask
      tags: [Tasks]
      summary: Delete a task and its conversation
      description: >-
        Every turn goes, with its runs, logs, denials and files, and the uploads that no other task names. A
        turn that has not ended is a conflict. A member can delete only what it submitted.
      x-access: member
      responses:
        '200':
          description: The room is free.
          content: {application/json: {schema: {$ref: '#/components/schemas/DeletedTasks'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/tasks/{id}/explain:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/TaskId'}
    get:
      operationId: explainTask
      tags: [Tasks]
      summary: Say why a task is where it is
      x-access: viewer
      responses:
        '200':
          description: The explanation.
          content: {application/json: {schema: {$ref: '#/components/schemas/Explanation'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/tasks/{id}/cancel:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/TaskId'}
    post:
      operationId: cancelTask
      tags: [Tasks]
      summary: Cancel a task
      description: A member can cancel only its own.
      x-access: member
      responses:
        '200':
          description: The task. It stays `running` until its processes are gone.
          content: {application/json: {schema: {$ref: '#/components/schemas/Task'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/tasks/{id}/retry:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/TaskId'}
    post:
      operationId: retryTask
      tags: [Tasks]
      summary: Submit an ended task again
      x-access: member
      responses:
        '201':
          description: A new task with the same content.
          content: {application/json: {schema: {$ref: '#/components/schemas/Task'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/tasks/{id}/reply:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/TaskId'}
    post:
      operationId: replyToTask
      tags: [Tasks]
      summary: Continue a conversation
      description: >-
        The task must have ended, be resumable and have no later turn. A member can continue only its own.
      x-access: member
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/ReplyRequest'}}}
      responses:
        '200':
          description: The task that already has this `idempotency_key`.
          content: {application/json: {schema: {$ref: '#/components/schemas/Task'}}}
        '201':
          description: The conversation's next task.
          content: {application/json: {schema: {$ref: '#/components/schemas/Task'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/tasks/{id}/log:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/TaskId'}
    get:
      operationId: readLog
      tags: [Tasks]
      summary: Read a run's log
      description: With `wait`, the reply is held until there are bytes or the log is complete.
      x-access: viewer
      parameters:
        - name: tail
          in: query
          description: Starts this many bytes before the end. Not with `offset`.
          schema: {type: integer, format: int64, minimum: 0}
        - name: max_bytes
          in: query
          schema: {type: integer, minimum: 1, maximum: 1048576, default: 1048576}
        - {$ref: '#/components/parameters/Attempt'}
        - {$ref: '#/components/parameters/Offset'}
        - {$ref: '#/components/parameters/Wait'}
      responses:
        '200':
          description: The next chunks.
          content: {application/json: {schema: {$ref: '#/components/schemas/LogPage'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/usage:
    get:
      operationId: listUsage
      tags: [Tasks]
      summary: Total tokens and cost
      x-access: viewer
      parameters:
        - name: since
          in: query
          description: Only runs that ended since.
          schema: {type: string, format: date-time}
        - name: by
          in: query
          description: What to group by. By default all three.
          explode: false
          schema: {type: array, items: {type: string, enum: [company, agent, model]}}
        - {$ref: '#/components/parameters/CompanyFilter'}
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: One total for each group.
          content: {application/json: {schema: {$ref: '#/components/schemas/UsageTotalPage'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/prices:
    get:
      operationId: listPrices
      tags: [Tasks]
      summary: List the prices of models
      x-access: viewer
      parameters:
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: What applies to each name that an operator has set or Trimus ships.
          content: {application/json: {schema: {$ref: '#/components/schemas/PricePage'}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      operationId: setPrice
      tags: [Tasks]
      summary: Set a model's prices
      description: Replaces what was set for that name. A price that is left out is the shipped one, or unknown.
      x-access: operator
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/PriceRequest'}}}
      responses:
        '200':
          description: What now applies.
          content: {application/json: {schema: {$ref: '#/components/schemas/Price'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      operationId: removePrice
      tags: [Tasks]
      summary: Remove prices that were set
      x-access: operator
      parameters:
        - {name: model, in: query, required: true, schema: {type: string}}
      responses:
        '200':
          description: What applied until now.
          content: {application/json: {schema: {$ref: '#/components/schemas/Price'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/limits:
    get:
      operationId: getLimits
      tags: [Files]
      summary: Show how large files may be
      x-access: viewer
      responses:
        '200':
          description: The limits.
          content: {application/json: {schema: {$ref: '#/components/schemas/Limits'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/storage:
    parameters:
      - {$ref: '#/components/parameters/Company'}
    get:
      operationId: getStorage
      tags: [Files]
      summary: Show what a company stores
      description: A member gets only itself among the holders, and only its own tasks.
      x-access: member
      responses:
        '200':
          description: The quota, and what uses most of it.
          content: {application/json: {schema: {$ref: '#/components/schemas/StorageReport'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/uploads:
    parameters:
      - {$ref: '#/components/parameters/Company'}
    get:
      operationId: listUploads
      tags: [Files]
      summary: List uploads
      description: A member gets its own, and an admin all of the company's.
      x-access: member
      parameters:
        - {name: unused, in: query, description: Only those that no task names., schema: {type: boolean}}
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: By SHA-256.
          content: {application/json: {schema: {$ref: '#/components/schemas/UploadPage'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/uploads/{sha256}:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/UploadHash'}
    get:
      operationId: downloadUpload
      tags: [Files]
      summary: Download a finished upload of the same token
      x-access: member
      parameters:
        - {$ref: '#/components/parameters/Offset'}
      responses:
        '200':
          description: The file.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      operationId: uploadPart
      tags: [Files]
      summary: Send a part of a workspace
      description: >-
        The file is a layer, or a tar that is plain or under gzip or zstd. A part has at most 4 MiB and may be
        repeated. An empty one just asks, and reserves no room.
      x-access: member
      parameters:
        - {$ref: '#/components/parameters/FileSize'}
        - {$ref: '#/components/parameters/Offset'}
        - name: project
          in: query
          description: Once the file is complete, it is this token's latest first layer for that project.
          schema: {$ref: '#/components/schemas/ProjectKey'}
      requestBody:
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses:
        '200':
          description: How much is stored.
          content: {application/json: {schema: {$ref: '#/components/schemas/Progress'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      operationId: removeUpload
      tags: [Files]
      summary: Remove an upload that no task names
      description: >-
        Each sender has a copy. A member removes its own, and an admin every unused one. It is a conflict if
        tasks name them all.
      x-access: member
      responses:
        '200':
          description: The room is free.
          content: {application/json: {schema: {$ref: '#/components/schemas/RemovedUploads'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/projects/{project}:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - name: project
        in: path
        required: true
        description: The key that the layer was uploaded with.
        schema: {$ref: '#/components/schemas/ProjectKey'}
    get:
      operationId: getProject
      tags: [Files]
      summary: Find this token's latest first layer for a project
      x-access: member
      responses:
        '200':
          description: The upload.
          content: {application/json: {schema: {$ref: '#/components/schemas/ProjectLayer'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/tasks/{id}/patch:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/TaskId'}
    get:
      operationId: downloadPatch
      tags: [Files]
      summary: Download a run's patch
      x-access: viewer
      parameters:
        - {$ref: '#/components/parameters/Attempt'}
        - {$ref: '#/components/parameters/Offset'}
      responses:
        '200':
          description: The output of `git diff --binary`.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/tasks/{id}/changes:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/TaskId'}
    get:
      operationId: downloadChanges
      tags: [Files]
      summary: Download a run's changes as a layer
      description: >-
        It holds whole files. So it is only for admins and the tokens that wrote or submitted the task, unless
        the workspace is just a clone that took no secret.
      x-access: viewer
      parameters:
        - {$ref: '#/components/parameters/Attempt'}
        - name: inherited
          in: query
          description: In place of a run's, the changes that `workspace.from` gave the task.
          schema: {type: boolean}
        - {$ref: '#/components/parameters/Offset'}
      responses:
        '200':
          description: What `trimus apply` reads.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/tasks/{id}/artifacts:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/TaskId'}
    get:
      operationId: downloadArtifacts
      tags: [Files]
      summary: Download a run's artifacts
      x-access: viewer
      parameters:
        - {$ref: '#/components/parameters/Attempt'}
        - {$ref: '#/components/parameters/Offset'}
      responses:
        '200':
          description: A gzipped tar file.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/secrets:
    parameters:
      - {$ref: '#/components/parameters/Company'}
    get:
      operationId: listSecrets
      tags: [Secrets]
      summary: List secrets
      x-access: member
      parameters:
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: By name. A member sees only those with `any_task`.
          content: {application/json: {schema: {$ref: '#/components/schemas/SecretPage'}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      operationId: setSecret
      tags: [Secrets]
      summary: Set a secret
      x-access: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/SecretRequest'}}}
      responses:
        '200':
          description: It was there already.
          content: {application/json: {schema: {$ref: '#/components/schemas/Secret'}}}
        '201':
          description: The new secret.
          content: {application/json: {schema: {$ref: '#/components/schemas/Secret'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/secrets/{name}:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/SecretName'}
    delete:
      operationId: removeSecret
      tags: [Secrets]
      summary: Remove a secret
      x-access: admin
      responses:
        '200':
          description: The secret.
          content: {application/json: {schema: {$ref: '#/components/schemas/Secret'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/agents:
    parameters:
      - {$ref: '#/components/parameters/Company'}
    get:
      operationId: listAgents
      tags: [Agents]
      summary: List agents
      x-access: viewer
      parameters:
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: By name.
          content: {application/json: {schema: {$ref: '#/components/schemas/AgentPage'}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      operationId: createAgent
      tags: [Agents]
      summary: Make an agent
      description: Another of that name is a conflict.
      x-access: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/AgentRequest'}}}
      responses:
        '200':
          description: The same one was there already.
          content: {application/json: {schema: {$ref: '#/components/schemas/Agent'}}}
        '201':
          description: The new agent.
          content: {application/json: {schema: {$ref: '#/components/schemas/Agent'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/agents/{name}:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/AgentName'}
    get:
      operationId: getAgent
      tags: [Agents]
      summary: Show an agent
      x-access: viewer
      responses:
        '200':
          description: The agent.
          content: {application/json: {schema: {$ref: '#/components/schemas/Agent'}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      operationId: updateAgent
      tags: [Agents]
      summary: Replace an agent's settings
      x-access: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/AgentUpdate'}}}
      responses:
        '200':
          description: The agent.
          content: {application/json: {schema: {$ref: '#/components/schemas/Agent'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      operationId: removeAgent
      tags: [Agents]
      summary: Remove an agent
      x-access: admin
      responses:
        '200':
          description: The agent.
          content: {application/json: {schema: {$ref: '#/components/schemas/Agent'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/agents/{name}/publish:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/AgentName'}
    post:
      operationId: publishAgent
      tags: [Agents]
      summary: Offer an agent as an A2A skill
      x-access: admin
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/PublishRequest'}}}
      responses:
        '200':
          description: The agent.
          content: {application/json: {schema: {$ref: '#/components/schemas/Agent'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/agents/{name}/unpublish:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/AgentName'}
    post:
      operationId: unpublishAgent
      tags: [Agents]
      summary: Stop offering an agent as a skill
      x-access: admin
      responses:
        '200':
          description: The agent.
          content: {application/json: {schema: {$ref: '#/components/schemas/Agent'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/egress/rules:
    parameters:
      - {$ref: '#/components/parameters/Company'}
    get:
      operationId: listRules
      tags: [Egress]
      summary: List the allowlist
      x-access: viewer
      parameters:
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: By rule.
          content: {application/json: {schema: {$ref: '#/components/schemas/RulePage'}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      operationId: addRules
      tags: [Egress]
      summary: Allow hosts
      description: All are stored or none. Running tasks get them too.
      x-access: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/RulesRequest'}}}
      responses:
        '200':
          description: The rules.
          content: {application/json: {schema: {$ref: '#/components/schemas/AddedRules'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      operationId: removeRule
      tags: [Egress]
      summary: Remove a rule
      x-access: admin
      parameters:
        - {name: rule, in: query, required: true, schema: {type: string}}
      responses:
        '200':
          description: The rule.
          content: {application/json: {schema: {$ref: '#/components/schemas/Rule'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/egress/events:
    parameters:
      - {$ref: '#/components/parameters/Company'}
    get:
      operationId: listDenials
      tags: [Egress]
      summary: List denials
      x-access: viewer
      parameters:
        - {name: name, in: query, description: Only those of this name., schema: {type: string}}
        - {$ref: '#/components/parameters/TaskFilter'}
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: Newest first, one for each run, name, port and reason.
          content: {application/json: {schema: {$ref: '#/components/schemas/DenialPage'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/egress/denials:
    parameters:
      - {$ref: '#/components/parameters/Company'}
    get:
      operationId: listDeniedNames
      tags: [Egress]
      summary: List denials, grouped by name
      x-access: viewer
      parameters:
        - {name: since, in: query, schema: {type: string, format: date-time}}
        - {$ref: '#/components/parameters/TaskFilter'}
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: Most recent first.
          content: {application/json: {schema: {$ref: '#/components/schemas/DeniedNamePage'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/egress/check:
    parameters:
      - {$ref: '#/components/parameters/Company'}
    get:
      operationId: checkHost
      tags: [Egress]
      summary: Say whether the allowlist covers a host
      x-access: viewer
      parameters:
        - name: host
          in: query
          required: true
          description: '`HOST[:PORT]`. The port is 443 by default.'
          schema: {type: string}
      responses:
        '200':
          description: The verdict.
          content: {application/json: {schema: {$ref: '#/components/schemas/HostVerdict'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/invitations:
    get:
      operationId: listInvitations
      tags: [Workers]
      summary: List open invitations, for workers and peers
      x-access: admin
      parameters:
        - {$ref: '#/components/parameters/CompanyFilter'}
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: By id. Only an operator sees those for several companies.
          content: {application/json: {schema: {$ref: '#/components/schemas/OpenInvitationPage'}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      operationId: inviteWorker
      tags: [Workers]
      summary: Invite a worker
      x-access: admin
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/InvitationRequest'}}}
      responses:
        '201':
          description: The invitation, with its secret.
          content: {application/json: {schema: {$ref: '#/components/schemas/IssuedInvitation'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/invitations/{id}:
    parameters:
      - {$ref: '#/components/parameters/InvitationId'}
    delete:
      operationId: withdrawInvitation
      tags: [Workers]
      summary: Withdraw an invitation
      x-access: admin
      responses:
        '200':
          description: The invitation.
          content: {application/json: {schema: {$ref: '#/components/schemas/Invitation'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/protected-tags:
    parameters:
      - {$ref: '#/components/parameters/Company'}
    get:
      operationId: listProtectedTags
      tags: [Workers]
      summary: List protected tags
      x-access: viewer
      parameters:
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: By name.
          content: {application/json: {schema: {$ref: '#/components/schemas/ProtectedTagPage'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/protected-tags/{name}:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/TagName'}
    delete:
      operationId: unprotectTag
      tags: [Workers]
      summary: Let workers claim a tag again
      x-access: admin
      responses:
        '200':
          description: The tag.
          content: {application/json: {schema: {$ref: '#/components/schemas/ProtectedTag'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/authorities:
    get:
      operationId: getAuthorities
      tags: [Workers]
      summary: Fetch the trust bundle
      x-access: viewer
      responses:
        '200':
          description: The bundle.
          content: {application/json: {schema: {$ref: '#/components/schemas/Authorities'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/workers:
    get:
      operationId: listWorkers
      tags: [Workers]
      summary: List workers
      x-access: viewer
      parameters:
        - {$ref: '#/components/parameters/CompanyFilter'}
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: By name.
          content: {application/json: {schema: {$ref: '#/components/schemas/WorkerSummaryPage'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/workers/{worker}:
    parameters:
      - {$ref: '#/components/parameters/Worker'}
    get:
      operationId: getWorker
      tags: [Workers]
      summary: Show a worker
      x-access: viewer
      responses:
        '200':
          description: The worker.
          content: {application/json: {schema: {$ref: '#/components/schemas/Worker'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      operationId: removeWorker
      tags: [Workers]
      summary: Revoke a worker and take it off the list
      description: It takes an operator if the worker serves several companies.
      x-access: admin
      parameters:
        - name: force
          in: query
          description: Gives up its runs, which are otherwise a conflict.
          schema: {type: boolean, default: false}
      responses:
        '200':
          description: What was removed.
          content: {application/json: {schema: {$ref: '#/components/schemas/RemovedWorker'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/workers/{worker}/tags:
    parameters:
      - {$ref: '#/components/parameters/Worker'}
    post:
      operationId: tagWorker
      tags: [Workers]
      summary: Change a worker's granted tags
      description: It takes an operator if the worker serves several companies.
      x-access: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Retagging'}}}
      responses:
        '200':
          description: The worker.
          content: {application/json: {schema: {$ref: '#/components/schemas/Worker'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/workers/{worker}/drain:
    parameters:
      - {$ref: '#/components/parameters/Worker'}
    post:
      operationId: drainWorker
      tags: [Workers]
      summary: Give a worker no more tasks
      description: It takes an operator if the worker serves several companies.
      x-access: admin
      responses:
        '200':
          description: The worker.
          content: {application/json: {schema: {$ref: '#/components/schemas/Worker'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/workers/{worker}/resume:
    parameters:
      - {$ref: '#/components/parameters/Worker'}
    post:
      operationId: resumeWorker
      tags: [Workers]
      summary: End a drain
      description: It takes an operator if the worker serves several companies.
      x-access: admin
      responses:
        '200':
          description: The worker.
          content: {application/json: {schema: {$ref: '#/components/schemas/Worker'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/workers/{worker}/revoke:
    parameters:
      - {$ref: '#/components/parameters/Worker'}
    post:
      operationId: revokeWorker
      tags: [Workers]
      summary: Revoke a worker
      description: It takes an operator if the worker serves several companies.
      x-access: admin
      responses:
        '200':
          description: The worker. Its runs are lost.
          content: {application/json: {schema: {$ref: '#/components/schemas/Worker'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/peer-invitations:
    parameters:
      - {$ref: '#/components/parameters/Company'}
    post:
      operationId: invitePeer
      tags: [Peers]
      summary: Invite another instance
      x-access: admin
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/PeerInvitationRequest'}}}
      responses:
        '201':
          description: The invitation, with its secret.
          content: {application/json: {schema: {$ref: '#/components/schemas/IssuedPeerInvitation'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/peers:
    parameters:
      - {$ref: '#/components/parameters/Company'}
    get:
      operationId: listPeers
      tags: [Peers]
      summary: List peers
      x-access: viewer
      parameters:
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: By name.
          content: {application/json: {schema: {$ref: '#/components/schemas/PeerPage'}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      operationId: addPeer
      tags: [Peers]
      summary: Add an A2A agent, or join an instance
      description: >-
        The coordinator dials the URL. If it cannot be reached, or refuses, the reply is 422 `peer_unusable`.
      x-access: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/PeerRequest'}}}
      responses:
        '200':
          description: The same one was there already.
          content: {application/json: {schema: {$ref: '#/components/schemas/Peer'}}}
        '201':
          description: The new peer.
          content: {application/json: {schema: {$ref: '#/components/schemas/Peer'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/peers/{name}:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/PeerName'}
    get:
      operationId: getPeer
      tags: [Peers]
      summary: Show a peer
      x-access: viewer
      responses:
        '200':
          description: The peer.
          content: {application/json: {schema: {$ref: '#/components/schemas/Peer'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      operationId: removePeer
      tags: [Peers]
      summary: Revoke a peer and take it off the list
      x-access: admin
      responses:
        '200':
          description: The peer.
          content: {application/json: {schema: {$ref: '#/components/schemas/FormerPeer'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/peers/{name}/tags:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/PeerName'}
    post:
      operationId: tagPeer
      tags: [Peers]
      summary: Change a peer's tags
      x-access: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Retagging'}}}
      responses:
        '200':
          description: The peer.
          content: {application/json: {schema: {$ref: '#/components/schemas/Peer'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/peers/{name}/revoke:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/PeerName'}
    post:
      operationId: revokePeer
      tags: [Peers]
      summary: Revoke a peer
      x-access: admin
      responses:
        '200':
          description: The peer.
          content: {application/json: {schema: {$ref: '#/components/schemas/FormerPeer'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/activity:
    parameters:
      - {$ref: '#/components/parameters/Company'}
    get:
      operationId: getActivity
      tags: [Activity]
      summary: Plot queue depth, waiting time, outcomes and spend
      x-access: viewer
      parameters:
        - {$ref: '#/components/parameters/Period'}
        - {$ref: '#/components/parameters/Step'}
        - {$ref: '#/components/parameters/Until'}
      responses:
        '200':
          description: The series.
          content: {application/json: {schema: {$ref: '#/components/schemas/Activity'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/egress/timeline:
    parameters:
      - {$ref: '#/components/parameters/Company'}
    get:
      operationId: getDenialTimeline
      tags: [Activity]
      summary: Plot denials
      x-access: viewer
      parameters:
        - {name: name, in: query, description: Only those of this name., schema: {type: string}}
        - {$ref: '#/components/parameters/TaskFilter'}
        - {$ref: '#/components/parameters/Period'}
        - {$ref: '#/components/parameters/Step'}
        - {$ref: '#/components/parameters/Until'}
      responses:
        '200':
          description: The series.
          content: {application/json: {schema: {$ref: '#/components/schemas/DenialTimeline'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/egress/presets:
    get:
      operationId: listEgressPresets
      tags: [Egress]
      summary: List ready-made sets of rules
      x-access: viewer
      parameters:
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: By name. To apply one, add its rules.
          content: {application/json: {schema: {$ref: '#/components/schemas/EgressPresetPage'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/tasks/{id}/artifacts/files:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/TaskId'}
    get:
      operationId: listArtifactFiles
      tags: [Files]
      summary: List the files among a run's artifacts
      description: For a damaged archive the reply is 422 `archive_unusable`.
      x-access: viewer
      parameters:
        - {$ref: '#/components/parameters/Attempt'}
        - {$ref: '#/components/parameters/Cursor'}
        - {$ref: '#/components/parameters/Limit'}
      responses:
        '200':
          description: By index.
          content: {application/json: {schema: {$ref: '#/components/schemas/ArtifactFilePage'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/companies/{company}/tasks/{id}/artifacts/files/{index}:
    parameters:
      - {$ref: '#/components/parameters/Company'}
      - {$ref: '#/components/parameters/TaskId'}
      - {$ref: '#/components/parameters/ArtifactIndex'}
    get:
      operationId: downloadArtifactFile
      tags: [Files]
      summary: Download one artifact
      description: For a damaged archive the reply is 422 `archive_unusable`.
      x-access: viewer
      parameters:
        - {$ref: '#/components/parameters/Attempt'}
      responses:
        '200':
          description: The file, as an attachment. A link is not found.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/console/links:
    post:
      operationId: createConsoleLink
      tags: [Console]
      summary: Make a one-time link to the console
      description: It works once, within ten minutes.
      x-access: viewer
      security: [{token: []}]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ConsoleLinkRequest'}}}
      responses:
        '201':
          description: The link.
          content: {application/json: {schema: {$ref: '#/components/schemas/ConsoleLink'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/console/sessions:
    post:
      operationId: signIn
      tags: [Console]
      summary: Trade a link's code for a session
      description: It needs an `Origin` header that names the coordinator, as a browser's has.
      x-access: none
      security: []
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/SignInRequest'}}}
      responses:
        '201':
          description: The key. The reply also sets the cookie.
          content: {application/json: {schema: {$ref: '#/components/schemas/IssuedConsoleSession'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/console/session:
    get:
      operationId: getConsoleSession
      tags: [Console]
      summary: Show the caller's session
      x-access: viewer
      security: [{session: []}]
      responses:
        '200':
          description: The session.
          content: {application/json: {schema: {$ref: '#/components/schemas/ConsoleSession'}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      operationId: signOut
      tags: [Console]
      summary: End the caller's session
      x-access: viewer
      security: [{session: []}]
      responses:
        '200':
          description: It has ended.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/join:
    post:
      operationId: joinAsWorker
      tags: [Worker protocol]
      summary: Trade an invitation for a certificate
      x-access: invitation
      security: []
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/JoinRequest'}}}
      responses:
        '200':
          description: The same key gets the same worker again.
          content: {application/json: {schema: {$ref: '#/components/schemas/JoinReply'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/worker/renew:
    post:
      operationId: renewCertificate
      tags: [Worker protocol]
      summary: Renew a certificate
      x-access: renewable_certificate
      security: [{certificate: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/RenewRequest'}}}
      responses:
        '200':
          description: The new certificate, and the trust bundle.
          content: {application/json: {schema: {$ref: '#/components/schemas/RenewReply'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/worker/hello:
    post:
      operationId: openSession
      tags: [Worker protocol]
      summary: Open a session, or update the host's profile
      description: While another process may hold this identity, the reply is 503 `identity_contested`.
      x-access: worker_certificate
      security: [{certificate: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/HelloRequest'}}}
      responses:
        '200':
          description: The lease and the allowlists.
          content: {application/json: {schema: {$ref: '#/components/schemas/HelloReply'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/worker/sync:
    post:
      operationId: syncWorker
      tags: [Worker protocol]
      summary: Give outcomes, start tasks, renew leases and wait for news
      description: The reports come before the starts. With nothing to say, the reply is held for `wait_seconds`.
      x-access: worker_certificate
      security: [{certificate: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/SyncRequest'}}}
      responses:
        '200':
          description: What there is to say. An empty list is left out.
          content: {application/json: {schema: {$ref: '#/components/schemas/SyncReply'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/worker/report:
    post:
      operationId: reportRun
      tags: [Worker protocol]
      summary: Deliver a run's log, denials and outcome
      x-access: worker_certificate
      security: [{certificate: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/ReportRequest'}}}
      responses:
        '200':
          description: How much of the log is stored.
          content: {application/json: {schema: {$ref: '#/components/schemas/ReportReply'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/worker/workspace:
    get:
      operationId: downloadWorkspace
      tags: [Worker protocol]
      summary: Download a file that the workspace of an unfinished run names
      x-access: worker_certificate
      security: [{certificate: []}]
      parameters:
        - {name: sha256, in: query, required: true, description: Of the file., schema: {$ref: '#/components/schemas/Sha256'}}
        - {$ref: '#/components/parameters/RunCompany'}
        - {$ref: '#/components/parameters/Run'}
        - {$ref: '#/components/parameters/Offset'}
      responses:
        '200':
          description: The file.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/worker/task:
    get:
      operationId: recallTask
      tags: [Worker protocol]
      summary: Read a run's task again, to collect its work after a restart
      description: >-
        It is answered until the run's outcome is reported, even if the run was given up as lost. It changes
        nothing, and holds the value of no secret.
      x-access: worker_certificate
      security: [{certificate: []}]
      parameters:
        - {$ref: '#/components/parameters/RunCompany'}
        - {$ref: '#/components/parameters/Run'}
      responses:
        '200':
          description: The task, and the key with which the worker sealed the secrets that the run was given.
          content: {application/json: {schema: {$ref: '#/components/schemas/Assignment'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/worker/file:
    post:
      operationId: uploadRunFilePart
      tags: [Worker protocol]
      summary: Send a part of a run's patch, changes or artifacts
      description: As an upload, until the outcome is reported.
      x-access: worker_certificate
      security: [{certificate: []}]
      parameters:
        - {name: kind, in: query, required: true, schema: {$ref: '#/components/schemas/FileKind'}}
        - name: sha256
          in: query
          required: true
          description: Of the whole file.
          schema: {$ref: '#/components/schemas/Sha256'}
        - {$ref: '#/components/parameters/RunCompany'}
        - {$ref: '#/components/parameters/Run'}
        - {$ref: '#/components/parameters/FileSize'}
        - {$ref: '#/components/parameters/Offset'}
      requestBody:
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses:
        '200':
          description: How much is stored.
          content: {application/json: {schema: {$ref: '#/components/schemas/Progress'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/peer/join:
    post:
      operationId: joinAsPeer
      tags: [Peer protocol]
      summary: Trade a peer's invitation for a certificate
      x-access: invitation
      security: []
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/PeerJoinRequest'}}}
      responses:
        '200':
          description: The same key gets the same peer again.
          content: {application/json: {schema: {$ref: '#/components/schemas/PeerJoinReply'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/peer/skills:
    post:
      operationId: exchangeSkills
      tags: [Peer protocol]
      summary: Exchange lists of skills
      x-access: worker_certificate
      security: [{certificate: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Skills'}}}
      responses:
        '200':
          description: The inviter's.
          content: {application/json: {schema: {$ref: '#/components/schemas/Skills'}}}
        default: {$ref: '#/components/responses/Refusal'}

  /v1/peer/leave:
    post:
      operationId: leaveAsPeer
      tags: [Peer protocol]
      summary: Revoke the caller
      x-access: renewable_certificate
      security: [{certificate: []}]
      responses:
        '200':
          description: It is revoked.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default: {$ref: '#/components/responses/Refusal'}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: From `trimus token create`.}
    session:
      type: apiKey
      in: header
      name: X-Trimus-Session-Key
      description: >-
        A browser's stand-in for a token. It needs the cookie that came with it, and a write also needs
        `Origin`.
    certificate: {type: mutualTLS, description: 'Issued on joining, and looked up on every request.'}

  responses:
    Refusal:
      description: |
        | Status | `code` |
        | --- | --- |
        | 400 | `invalid_request`, `missing_upload`, `protocol_mismatch` |
        | 401 | `unauthenticated`, `certificate_expired`, `certificate_lapsed`, `worker_revoked` |
        | 403 | `forbidden`, `cross_site` |
        | 404 | `not_found`, `unknown_run` |
        | 408 | `too_slow` |
        | 409 | `conflict`, `hello_required`, `session_replaced`, `identity_in_use` |
        | 413, 431 | `too_large`, and `storage_full` for a run's file |
        | 421 | `wrong_host` |
        | 422 | `peer_unusable`, `archive_unusable` |
        | 429 | `limit_reached`, `storage_full` |
        | 503 | `unavailable`, `identity_contested`. Try again. After `outcome_unknown`, the request may have taken effect |
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}

  parameters:
    Company:
      name: company
      in: path
      required: true
      description: A company that the token cannot see is not found.
      schema: {$ref: '#/components/schemas/Name'}
    TaskId:
      name: id
      in: path
      required: true
      description: The task.
      schema: {$ref: '#/components/schemas/IdPrefix'}
    TokenId:
      name: id
      in: path
      required: true
      description: The token.
      schema: {$ref: '#/components/schemas/IdPrefix'}
    InvitationId:
      name: id
      in: path
      required: true
      description: The invitation.
      schema: {$ref: '#/components/schemas/IdPrefix'}
    AgentName:
      name: name
      in: path
      required: true
      description: The agent.
      schema: {$ref: '#/components/schemas/Name'}
    PeerName:
      name: name
      in: path
      required: true
      description: The peer.
      schema: {$ref: '#/components/schemas/Name'}
    SecretName:
      name: name
      in: path
      required: true
      description: The secret.
      schema: {$ref: '#/components/schemas/SecretName'}
    TagName:
      name: name
      in: path
      required: true
      description: The tag. A value after `=` is ignored.
      schema: {$ref: '#/components/schemas/Tag'}
    UploadHash:
      name: sha256
      in: path
      required: true
      description: Of the whole file.
      schema: {$ref: '#/components/schemas/Sha256'}
    Worker:
      name: worker
      in: path
      required: true
      description: Its name, its id, or at least four digits that start its id.
      schema: {type: string, minLength: 1}
    CompanyFilter:
      name: company
      in: query
      description: Only this company. By default, all that the token can see.
      schema: {$ref: '#/components/schemas/Name'}
    Cursor:
      name: cursor
      in: query
      description: The `next_cursor` of the page before.
      schema: {type: string}
    Limit:
      name: limit
      in: query
      description: The most items in a page.
      schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
    Wait:
      name: wait
      in: query
      description: The most seconds for which the reply is held.
      schema: {type: integer, minimum: 0, maximum: 60, default: 0}
    Attempt:
      name: attempt
      in: query
      description: Which run. By default the latest.
      schema: {type: integer, minimum: 1, maximum: 1000000}
    Offset:
      name: offset
      in: query
      description: The byte to start at, or the first if it is left out.
      # No `default`: a generated client would always send it, and `tail` cannot go with it.
      schema: {type: integer, format: int64, minimum: 0}
    FileSize:
      name: size
      in: query
      required: true
      description: Of the whole file, in bytes.
      schema: {type: integer, format: int64, minimum: 0}
    TaskFilter:
      name: task
      in: query
      description: Only those of this task.
      schema: {$ref: '#/components/schemas/IdPrefix'}
    RunCompany:
      name: company
      in: query
      required: true
      description: The company of the run.
      schema: {$ref: '#/components/schemas/Name'}
    Run:
      name: run
      in: query
      required: true
      description: A run that this worker holds.
      schema: {$ref: '#/components/schemas/Id'}
    Period:
      name: period
      in: query
      description: 'How far back the series goes: seconds, or text such as `7d`. At most 366 days.'
      schema: {type: string, default: '24h'}
    Step:
      name: step
      in: query
      description: >-
        The length of a point, written the same way. There may be 1,000; by default there are at most 120.
      schema: {type: string}
    Until:
      name: until
      in: query
      description: A time in the last point. By default now.
      schema: {type: string, format: date-time}
    ArtifactIndex:
      name: index
      in: path
      required: true
      description: As the list of files gives it.
      schema: {type: integer, minimum: 0}

  schemas:
    Id:
      description: '32 hex digits.'
      type: string
      pattern: '^[0-9a-f]{32}$'

    IdPrefix:
      description: An id, or any unambiguous start of one.
      type: string
      pattern: '^[0-9a-fA-F]{4,32}$'

    Name:
      description: Of a company, agent, peer or volume. It is stored in lower case.
      type: string
      pattern: '^[a-zA-Z0-9][a-zA-Z0-9_-]{0,62}$'

    WorkerName:
      description: The name that a worker asks for.
      type: string
      pattern: '^[a-zA-Z0-9._][a-zA-Z0-9._-]{0,63}$'

    SecretName:
      description: It is stored in upper case, and cannot start with `TRIMUS_`.
      type: string
      pattern: '^[a-zA-Z_][a-zA-Z0-9_]{0,127}$'

    Sha256:
      description: In lowercase hex.
      type: string
      pattern: '^[0-9a-f]{64}$'

    Tag:
      description: '`NAME` or `KEY=VALUE`, in up to 128 characters. It is stored in lower case.'
      type: string
      pattern: '^[a-zA-Z0-9_.:/+-]+(=[a-zA-Z0-9_.:/+-]+)?$'

    TagPattern:
      description: A tag, or `KEY=*` for any value. A `!` in front excludes.
      type: string
      pattern: '^!?[a-zA-Z0-9_.:/+-]+(=([a-zA-Z0-9_.:/+-]+|\*))?$'

    Duration:
      description: Seconds, or text such as `10m` or `1h30m`.
      anyOf: [{type: integer, minimum: 1}, {type: string}]

    Size:
      description: Bytes, or text such as `512m`. Every unit is a power of 1024.
      anyOf: [{type: integer, format: int64, minimum: 0}, {type: string}]

    NextCursor:
      description: The `cursor` of the next page, or null on the last.
      type: [string, 'null']

    Role:
      description: From weakest to strongest. A `caller` can use only A2A, and a `monitor` only `/metrics`.
      type: string
      enum: [caller, monitor, viewer, member, admin, operator]

    State:
      type: string
      enum: [queued, running, succeeded, failed, timed_out, cancelled, lost]

    Adapter:
      type: string
      enum: [local, sandbox, docker, claude_local, claude_sandbox, codex_local, codex_sandbox, remote, lambda]

    Error:
      type: object
      required: [error]
      properties:
        error: {$ref: '#/components/schemas/ErrorDetail'}

    ErrorDetail:
      type: object
      required: [code, message]
      properties:
        code:
          type: string
          description: A stable word, such as `invalid_request` or `not_found`. Expect new ones.
        message: {type: string, description: 'The cause and the remedy, for people.'}
        task: {type: string, description: 'In a conflict over an `idempotency_key`, the id of the task that has it.'}

    Empty:
      type: object
      properties: {}

    RevokedToken:
      allOf:
        - {$ref: '#/components/schemas/Token'}
        - type: object
          required: [cancelled_tasks]
          properties:
            cancelled_tasks: {type: integer, description: How many tasks this request cancelled.}

    Token:
      type: object
      required: [id, name, role, company, agents, created_at, expires_at, revoked_at]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        name: {type: string, description: Empty if it was given none.}
        role: {$ref: '#/components/schemas/Role'}
        company:
          type: [string, 'null']
          description: Null for an operator, and for a monitor of the whole instance.
        agents:
          type: [array, 'null']
          items: {type: string}
          description: The only agents whose tasks it can run and read. Null if it has no such limit.
        created_at: {type: string, format: date-time}
        expires_at: {type: [string, 'null'], format: date-time}
        revoked_at: {type: [string, 'null'], format: date-time}

    IssuedToken:
      allOf:
        - {$ref: '#/components/schemas/Token'}
        - type: object
          required: [secret]
          properties:
            secret: {type: string, description: The bearer token. It is shown this once.}

    TokenRequest:
      type: object
      additionalProperties: false
      required: [role]
      properties:
        role: {$ref: '#/components/schemas/Role', description: No stronger than the caller's.}
        company:
          $ref: '#/components/schemas/Name'
          description: By default the caller's own, or `default`. Not for the role `operator`.
        name: {type: string, maxLength: 200}
        expires_in_seconds:
          $ref: '#/components/schemas/Duration'
          description: Up to 3650 days, and no later than the caller's own token.
        agents:
          type: array
          items: {$ref: '#/components/schemas/Name'}
          minItems: 1
          description: Limits a member's or a caller's token to the tasks of these agents.
      examples: [{role: viewer, name: dashboard}]

    Identity:
      type: object
      required: [token, version]
      properties:
        token: {$ref: '#/components/schemas/Token'}
        version: {type: string, description: Of the coordinator.}

    Company:
      type: object
      required: [id, weight, max_running, storage, created_at]
      properties:
        id: {$ref: '#/components/schemas/Name'}
        weight: {type: integer}
        max_running: {type: [integer, 'null'], description: Null for no cap.}
        storage: {$ref: '#/components/schemas/Storage'}
        created_at: {type: string, format: date-time}

    Storage:
      description: What a company stores on the coordinator, in bytes.
      type: object
      required: [used, quota, quota_is_default, caller_quota]
      properties:
        used: {type: integer, format: int64}
        quota: {type: [integer, 'null'], format: int64, description: Null for none.}
        quota_is_default: {type: boolean, description: The operator has set none.}
        caller_quota: {type: [integer, 'null'], format: int64, description: For each A2A caller and peer.}

    StorageReport:
      allOf:
        - {$ref: '#/components/schemas/Storage'}
        - type: object
          required: [holders, largest_tasks]
          properties:
            holders: {type: array, items: {$ref: '#/components/schemas/StorageHolder'}, description: The 20 largest.}
            largest_tasks: {type: array, items: {$ref: '#/components/schemas/StoredTask'}, description: At most 20.}

    StorageHolder:
      type: object
      required: [id, name, role, used]
      properties:
        id: {type: string, description: 'Of a token or a peer, or `settings`, `audit` or `unknown`.'}
        name: {type: string}
        role: {type: string, description: 'The role of the token, or `peer`, or empty.'}
        used: {type: integer, format: int64}

    StoredTask:
      type: object
      required: [id, state, summary, created_at, used]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        state: {$ref: '#/components/schemas/State'}
        summary: {type: string}
        created_at: {type: string, format: date-time}
        used: {type: integer, format: int64, description: 'With its logs and the files that it left, but no upload.'}

    DeletedTasks:
      type: object
      required: [deleted]
      properties:
        deleted: {type: array, items: {$ref: '#/components/schemas/Id'}, description: 'Every turn, oldest first.'}

    StoredUpload:
      type: object
      required: [sha256, sender, size, complete, tasks, used_at]
      properties:
        sha256: {$ref: '#/components/schemas/Sha256'}
        sender: {type: [string, 'null'], description: The id of a token or a peer.}
        size: {type: integer, format: int64}
        complete: {type: boolean}
        tasks: {type: integer, description: How many name it.}
        used_at: {type: string, format: date-time, description: When it was last sent or asked about.}

    UploadPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/StoredUpload'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    RemovedUploads:
      type: object
      required: [removed]
      properties:
        removed: {type: array, items: {$ref: '#/components/schemas/StoredUpload'}}

    Quota:
      description: Bytes, text such as `50g`, or `default`. Null or `none` lifts the quota.
      anyOf: [{type: integer, format: int64, minimum: 0}, {type: string}, {type: 'null'}]

    CompanyRequest:
      type: object
      additionalProperties: false
      required: [id]
      properties:
        id: {$ref: '#/components/schemas/Name'}

    ShareRequest:
      description: What is left out stays as it is.
      type: object
      additionalProperties: false
      properties:
        weight: {type: integer, minimum: 1, maximum: 1000}
        max_running: {type: [integer, 'null'], minimum: 0, maximum: 1000000, description: Null lifts the cap.}
        storage: {$ref: '#/components/schemas/Quota'}
        caller_storage: {$ref: '#/components/schemas/Quota'}

    AuditRecord:
      type: object
      required: [at, actor, action, target, companies, detail]
      properties:
        at: {type: string, format: date-time}
        actor: {$ref: '#/components/schemas/Actor'}
        action: {type: string, description: Such as `token.create`.}
        target: {type: string}
        companies: {type: array, items: {type: string}}
        detail: {type: string}

    Actor:
      type: object
      required: [role, id, name, address]
      properties:
        role: {type: string, description: 'A token''s role, or what else acted, such as `worker` or `peer`.'}
        id: {type: [string, 'null']}
        name: {type: [string, 'null']}
        address: {type: [string, 'null']}

    CompanyPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Company'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    TokenPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Token'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    AuditRecordPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/AuditRecord'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    AdapterConfigRequest:
      description: A setting that the adapter cannot honour is refused.
      type: object
      additionalProperties: false
      properties:
        command:
          type: array
          items: {type: string}
          description: The program and its arguments. No shell is involved.
        setup: {type: array, items: {type: string}, description: 'Runs first, confined alike.'}
        cache_setup:
          type: [array, string]
          items: {type: string}
          maxItems: 64
          description: Patterns of files in the workspace. `setup` then runs once for each content of those files.
        check: {type: array, items: {type: string}, description: 'Runs last, confined alike, and decides the outcome.'}
        env: {type: object, additionalProperties: {type: string}}
        memory: {$ref: '#/components/schemas/Size', description: At least 6 MiB.}
        cpus: {type: number, minimum: 0.01, maximum: 4096}
        pids_limit: {type: integer, minimum: 1, maximum: 4000000}
        tmp_size: {$ref: '#/components/schemas/Size', description: At least 64 KiB. Not for `local`.}
        shm_size: {$ref: '#/components/schemas/Size', description: At least 64 KiB. Not for `local`.}
        image: {type: string, description: 'For `docker`, and for the sandbox adapters if `adapter` names one.'}
        network: {type: string, description: For `docker`. By default `none`.}
        writable: {type: boolean, description: 'For `docker`, and only for an admin or an agent.'}
        model: {type: string, description: For claude and codex.}
        allowed_models: {type: array, maxItems: 100, items: {type: string}, description: For claude and codex.}
        effort: {type: string, description: For claude and codex.}
        instructions: {type: string, description: For claude and codex.}
        max_turns: {type: integer, minimum: 1, maximum: 1000000, description: For claude and codex.}
        max_budget_usd:
          type: number
          minimum: 0.000001
          maximum: 1000000
          description: For claude and codex.
        allowed_tools: {type: array, items: {type: string}, description: For claude and codex.}
        extra_args: {type: array, items: {type: string}, description: For claude and codex.}
        dangerously_skip_permissions: {type: boolean, description: For claude and codex.}
        project_config:
          type: boolean
          description: For claude and codex in a sandbox. Loads the repository's skills, hooks, MCP servers and the like.
        json_schema:
          type: object
          description: For claude and codex. The JSON Schema of an object, which arrives as `result.data`. Up to 64 KiB.
        peer:
          $ref: '#/components/schemas/Name'
          description: 'For `remote`: the one peer that may take the task.'
        skill:
          type: string
          minLength: 1
          maxLength: 256
          description: 'For `remote`: what to ask of a peer.'
        endpoint_url: {type: string, description: 'For `lambda`, whose settings only an agent can hold.'}
        method: {type: string, enum: [POST, PUT, PATCH, GET], description: For `lambda`.}
        headers: {type: object, additionalProperties: {type: string}, description: For `lambda`.}
        auth_header:
          $ref: '#/components/schemas/SecretName'
          description: 'For `lambda`: the secret that is sent as `Authorization`.'
        payload: {type: string, enum: [task, prompt], description: For `lambda`.}
        timeout_seconds:
          $ref: '#/components/schemas/Duration'
          description: 'For `lambda`: the limit on one call.'

    ResourceLimits:
      type: object
      properties:
        memory: {type: integer, format: int64, description: In bytes.}
        tmp_size: {type: integer, format: int64, description: In bytes.}
        shm_size: {type: integer, format: int64, description: In bytes.}
        cpus: {type: number}
        pids_limit: {type: integer}

    AdapterConfig:
      description: The settings as they are stored. One that is not set is absent.
      allOf:
        - {$ref: '#/components/schemas/ResourceLimits'}
        - type: object
          properties:
            command: {type: array, items: {type: string}}
            setup: {type: array, items: {type: string}}
            cache_setup: {type: array, items: {type: string}}
            check: {type: array, items: {type: string}}
            env:
              type: object
              additionalProperties: {type: [string, 'null']}
              description: The values are null for all but admins and the token that wrote them.
            image: {type: string}
            network: {type: string}
            writable: {type: boolean}
            model: {type: string}
            allowed_models: {type: array, items: {type: string}}
            effort: {type: string}
            instructions: {type: string}
            max_turns: {type: integer}
            max_budget_usd: {type: number}
            allowed_tools: {type: array, items: {type: string}}
            extra_args: {type: array, items: {type: string}}
            dangerously_skip_permissions: {type: boolean}
            project_config: {type: boolean}
            json_schema: {type: object}
            peer: {type: string}
            skill: {type: string}
            endpoint_url: {type: string, description: Only admins are shown its path and query.}
            method: {type: string, enum: [POST, PUT, PATCH, GET]}
            headers:
              type: object
              additionalProperties: {type: [string, 'null']}
              description: The values are null for all but admins.
            auth_header: {type: string}
            payload: {type: string, enum: [task, prompt]}
            timeout_seconds: {type: integer}

    WorkspaceRequest:
      description: It starts from layers, a tar upload, git or another task's files, or empty.
      type: object
      additionalProperties: false
      properties:
        upload: {$ref: '#/components/schemas/Sha256', description: A tar file that the same token has uploaded.}
        layers:
          type: array
          maxItems: 8
          items: {$ref: '#/components/schemas/Sha256'}
          description: 'Uploads of the same token: a whole tree, and then what differs from it.'
        history:
          type: array
          maxItems: 8
          items: {$ref: '#/components/schemas/Sha256'}
          description: 'With `layers`: uploads that hold the commits beneath them.'
        from:
          $ref: '#/components/schemas/Id'
          description: An ended task whose files to start with. Only `push` may stand beside it.
        git: {type: string, description: 'An HTTP or HTTPS URL, on a host that the allowlist covers.'}
        ref: {type: string, minLength: 1, maxLength: 256, description: 'With `git`: a branch, tag or commit.'}
        secret: {$ref: '#/components/schemas/SecretName', description: 'With `git`: the credential.'}
        depth: {type: integer, minimum: 1, maximum: 1000000, description: 'With `git`: how many commits to bring.'}
        push:
          type: string
          minLength: 1
          maxLength: 256
          description: "With `git`: the branch that gets the run's commits. The `secret` needs `allow_push`."

    Workspace:
      type: object
      properties:
        upload:
          anyOf: [{$ref: '#/components/schemas/Sha256'}, {type: 'null'}]
          description: Null for all but admins and the token that wrote it. So are the next three.
        layers: {type: [array, 'null'], items: {$ref: '#/components/schemas/Sha256'}}
        history: {type: [array, 'null'], items: {$ref: '#/components/schemas/Sha256'}}
        changes:
          anyOf: [{$ref: '#/components/schemas/Sha256'}, {type: 'null'}]
          description: What the task in `from` left. It goes on top of that task's source, which the rest repeats.
        from: {$ref: '#/components/schemas/Id'}
        git: {type: string}
        ref: {type: string}
        secret: {type: string}
        depth: {type: integer}
        push: {type: string}

    TaskRequest:
      description: It needs `adapter_config.command`, `adapter_config.image`, a `prompt` or an `agent`.
      type: object
      additionalProperties: false
      properties:
        adapter:
          $ref: '#/components/schemas/Adapter'
          description: >-
            By default `docker` with an `image`, `remote` with a `peer` or only a `prompt`, else `sandbox`.
        adapter_config: {$ref: '#/components/schemas/AdapterConfigRequest'}
        agent:
          $ref: '#/components/schemas/Name'
          description: A preset that gives `adapter`, `adapter_config` and `secrets`.
        prompt: {type: string, description: Arrives on stdin.}
        attachments: {$ref: '#/components/schemas/Attachments'}
        tags:
          type: array
          items: {$ref: '#/components/schemas/TagPattern'}
          maxItems: 64
          description: A worker must meet all of them.
        gpus: {type: integer, minimum: 0, maximum: 256}
        volumes: {type: array, items: {$ref: '#/components/schemas/Name'}, maxItems: 16}
        secrets:
          type: array
          items: {$ref: '#/components/schemas/SecretName'}
          maxItems: 64
          description: Each is passed as a variable.
        workspace: {$ref: '#/components/schemas/WorkspaceRequest'}
        artifacts:
          type: array
          items: {type: string}
          maxItems: 64
          description: Patterns of the files to bring back, relative to the workspace.
        issue:
          type: object
          additionalProperties: {type: string}
          description: Each value is passed as `TRIMUS_ISSUE_<KEY>`.
        interactive: {type: boolean, default: false, description: Somebody can answer it and follow it up.}
        priority:
          type: integer
          minimum: -1000000
          maximum: 1000000
          default: 0
          description: Higher goes first.
        timeout_seconds:
          $ref: '#/components/schemas/Duration'
          description: For each run. An hour by default, and at most 365 days.
        queue_timeout_seconds:
          $ref: '#/components/schemas/Duration'
          description: How long each attempt may wait to start.
        max_attempts: {type: integer, minimum: 1, maximum: 100, default: 1}
        idempotency_key:
          type: string
          minLength: 1
          maxLength: 256
          description: The same key and content give the same task.
      examples: [{adapter_config: {command: [uname, '-a']}}]

    ReplyRequest:
      type: object
      additionalProperties: false
      required: [prompt]
      properties:
        prompt: {type: string}
        attachments: {$ref: '#/components/schemas/Attachments'}
        timeout_seconds: {$ref: '#/components/schemas/Duration'}
        idempotency_key: {type: string, minLength: 1, maxLength: 256}
        workspace: {$ref: '#/components/schemas/AddedFiles'}
      examples: [{prompt: Use the second one.}]

    Attachments:
      description: Pictures that claude or codex shows the model. They count towards the size of the prompt.
      type: array
      maxItems: 20
      items:
        type: object
        additionalProperties: false
        required: [data]
        properties:
          data: {type: string, description: 'A PNG, JPEG, GIF or WebP file in base64, of up to 5 MiB in that form.'}

    AddedFiles:
      description: An upload that goes on top of the conversation's files.
      type: object
      additionalProperties: false
      required: [upload]
      properties:
        upload: {$ref: '#/components/schemas/Sha256'}

    TaskSpec:
      description: What was submitted, less the prompt and its attachments.
      type: object
      required: [adapter, adapter_config, tags, priority, timeout_seconds, max_attempts]
      properties:
        adapter: {$ref: '#/components/schemas/Adapter'}
        adapter_config: {$ref: '#/components/schemas/AdapterConfig'}
        tags: {type: array, items: {type: string}}
        priority: {type: integer}
        timeout_seconds: {type: integer}
        max_attempts: {type: integer}
        agent: {type: string}
        idempotency_key: {type: string}
        gpus: {type: integer}
        queue_timeout_seconds: {type: integer}
        volumes: {type: array, items: {type: string}}
        secrets: {type: array, items: {type: string}}
        artifacts: {type: array, items: {type: string}}
        workspace: {$ref: '#/components/schemas/Workspace'}
        issue: {type: object, additionalProperties: {type: string}}
        interactive: {type: boolean}
        continues: {$ref: '#/components/schemas/Continuation'}
        via:
          type: array
          items: {type: string}
          description: The instances that delegated it, first to last.

    Continuation:
      type: object
      required: [conversation, previous, worker]
      properties:
        conversation: {$ref: '#/components/schemas/Id', description: The run that began it.}
        previous: {$ref: '#/components/schemas/Id', description: The run that is replied to.}
        worker: {$ref: '#/components/schemas/Id'}
        adds_files: {type: boolean}

    Failure:
      type: object
      required: [reason, message]
      properties:
        reason: {type: string, description: 'A stable word, such as `exit_code`. Expect new ones.'}
        message: {type: string}

    ResultSummary:
      type: object
      required:
        [model, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd, denied_tools,
         base_commit, resumable, incomplete]
      properties:
        model: {type: [string, 'null']}
        input_tokens: {type: [integer, 'null'], format: int64}
        output_tokens: {type: [integer, 'null'], format: int64}
        cache_read_tokens: {type: [integer, 'null'], format: int64}
        cache_write_tokens: {type: [integer, 'null'], format: int64}
        cost_usd: {type: [number, 'null'], description: 'Null means unknown, not zero.'}
        denied_tools: {type: array, items: {type: string}}
        base_commit: {type: [string, 'null'], description: The commit that the patch applies to.}
        pushed_commit: {type: string, description: Where `workspace.push` left its branch.}
        resumable: {type: boolean, description: Whether it can be replied to.}
        question: {type: string, description: What it needs to know before it can go on.}
        incomplete:
          type: array
          description: What is missing from the log, the patch, the commits, the artifacts or this result.
          items: {$ref: '#/components/schemas/Omission'}

    Omission:
      type: object
      required: [part, reason, message]
      properties:
        part: {type: string, enum: [log, patch, artifacts, result, commits]}
        reason: {type: string, description: 'A stable word, such as `size_limit` or `secret`. Expect new ones.'}
        message: {type: string}
        path: {type: string, description: The file that it is about.}

    Result:
      allOf:
        - {$ref: '#/components/schemas/ResultSummary'}
        - type: object
          required: [text]
          properties:
            text: {type: [string, 'null'], description: 'The outbox''s `text`, or the agent''s last message.'}
            data: {description: 'The value in the outbox''s `data.json`, or the agent''s answer to `json_schema`.'}

    TaskCore:
      description: What a task has both in a list and alone.
      type: object
      required:
        [id, company, state, agent, adapter, program, tags, priority, summary, attempts, max_attempts,
         exit_code, failure, worker, waiting_reason, unreachable, cancel_requested, reply_to, retry_of,
         submitted_by, created_at, started_at, ended_at]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        company: {$ref: '#/components/schemas/Name'}
        state: {$ref: '#/components/schemas/State'}
        agent: {type: [string, 'null']}
        adapter: {$ref: '#/components/schemas/Adapter'}
        program:
          type: string
          enum: [agent, command]
          description: Whether it runs claude or codex, or a command.
        tags: {type: array, items: {type: string}}
        priority: {type: integer}
        summary: {type: string, description: 'The start of its command, or of an agent''s prompt.'}
        attempts: {type: integer}
        max_attempts: {type: integer}
        exit_code: {type: [integer, 'null']}
        failure: {anyOf: [{$ref: '#/components/schemas/Failure'}, {type: 'null'}]}
        worker: {type: [string, 'null'], description: The name of the worker or peer of its latest run.}
        waiting_reason: {type: [string, 'null'], description: Why a queued task has not started.}
        unreachable: {type: boolean, description: 'It is running, and its lease has lapsed.'}
        cancel_requested: {type: boolean}
        reply_to: {anyOf: [{$ref: '#/components/schemas/Id'}, {type: 'null'}]}
        retry_of: {anyOf: [{$ref: '#/components/schemas/Id'}, {type: 'null'}]}
        submitted_by: {$ref: '#/components/schemas/Id', description: The token.}
        created_at: {type: string, format: date-time}
        started_at: {type: [string, 'null'], format: date-time}
        ended_at: {type: [string, 'null'], format: date-time}

    TaskSummary:
      description: A task as a list shows it.
      allOf:
        - {$ref: '#/components/schemas/TaskCore'}
        - type: object
          required: [result]
          properties:
            result: {anyOf: [{$ref: '#/components/schemas/ResultSummary'}, {type: 'null'}]}

    Task:
      allOf:
        - {$ref: '#/components/schemas/TaskCore'}
        - type: object
          required: [result, spec, runs, files, denials]
          properties:
            result:
              anyOf: [{$ref: '#/components/schemas/Result'}, {type: 'null'}]
              description: Of its last run.
            spec: {$ref: '#/components/schemas/TaskSpec'}
            runs: {type: array, items: {$ref: '#/components/schemas/Run'}}
            files:
              type: array
              items: {$ref: '#/components/schemas/RunFile'}
              description: Of its latest run.
            denials:
              type: array
              items: {$ref: '#/components/schemas/Denial'}
              description: The latest 1,000.

    Run:
      description: One attempt at a task.
      type: object
      required:
        [id, attempt, worker, worker_id, state, exit_code, failure, result, files, log_size, started_at,
         ended_at]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        attempt: {type: integer}
        worker: {type: string}
        worker_id: {$ref: '#/components/schemas/Id'}
        state: {$ref: '#/components/schemas/State'}
        exit_code: {type: [integer, 'null']}
        failure: {anyOf: [{$ref: '#/components/schemas/Failure'}, {type: 'null'}]}
        result: {anyOf: [{$ref: '#/components/schemas/Result'}, {type: 'null'}]}
        files: {type: array, items: {$ref: '#/components/schemas/RunFile'}}
        log_size: {type: integer, format: int64}
        started_at: {type: string, format: date-time}
        ended_at: {type: [string, 'null'], format: date-time}

    FileKind:
      type: string
      enum: [patch, changes, artifacts]

    RunFile:
      type: object
      required: [kind, size, sha256, files_changed]
      properties:
        kind: {$ref: '#/components/schemas/FileKind'}
        size: {type: integer, format: int64}
        sha256: {$ref: '#/components/schemas/Sha256'}
        files_changed: {type: [integer, 'null'], description: For a patch.}

    Explanation:
      type: object
      required: [id, state, attempts, summary, queued_at, queue_deadline, ahead, workers]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        state: {$ref: '#/components/schemas/State'}
        attempts: {type: integer}
        summary: {type: string, description: One line.}
        queued_at: {type: [string, 'null'], format: date-time}
        queue_deadline: {type: [string, 'null'], format: date-time}
        ahead:
          type: [integer, 'null']
          description: The company's tasks with the same needs that go first, counted up to 10,000.
        workers:
          type: array
          items: {$ref: '#/components/schemas/WorkerVerdict'}
          description: Empty unless the task is queued and not on offer.

    WorkerVerdict:
      type: object
      required: [id, name, online, obstacles]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        name: {type: string}
        online: {type: boolean}
        obstacles: {type: array, items: {$ref: '#/components/schemas/Obstacle'}}

    Obstacle:
      type: object
      required: [kind, message, lasting]
      properties:
        kind: {type: string, description: 'A stable word, such as `tag` or `slot`.'}
        message: {type: string}
        lasting: {type: boolean, description: Waiting will not remove it.}

    LogChunk:
      type: object
      required: [offset, stream, data]
      properties:
        offset:
          type: integer
          format: int64
          minimum: 0
          description: It counts the bytes of all four streams.
        stream:
          type: string
          enum: [stdout, stderr, notice, event]
          description: '`notice` is Trimus''s own lines, and `event` an agent CLI''s.'
        data: {type: string, contentEncoding: base64}

    LogPage:
      type: object
      required: [attempt, size, chunks, next_offset, complete, task]
      properties:
        attempt: {type: integer}
        size: {type: integer, format: int64, description: The bytes in the log so far.}
        chunks: {type: array, items: {$ref: '#/components/schemas/LogChunk'}}
        next_offset: {type: integer, format: int64}
        complete:
          type: boolean
          description: The run has ended, or never will start, and nothing is past `next_offset`.
        task: {$ref: '#/components/schemas/TaskSummary'}

    UsageTotal:
      type: object
      required:
        [company, agent, model, runs, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
         cost_usd, runs_of_unknown_cost]
      properties:
        company: {type: [string, 'null'], description: 'Null if there was none, or it is not in `by`.'}
        agent: {type: [string, 'null'], description: 'Null if there was none, or it is not in `by`.'}
        model: {type: [string, 'null'], description: 'Null if there was none, or it is not in `by`.'}
        runs: {type: integer, format: int64}
        input_tokens: {type: integer, format: int64}
        output_tokens: {type: integer, format: int64}
        cache_read_tokens: {type: integer, format: int64}
        cache_write_tokens: {type: integer, format: int64}
        cost_usd: {type: [number, 'null'], description: The sum of the known costs.}
        runs_of_unknown_cost: {type: integer, format: int64}

    TaskSummaryPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/TaskSummary'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    PriceRequest:
      type: object
      description: US dollars for a million tokens, and the factors by which surcharges multiply them.
      required: [model, input, output]
      additionalProperties: false
      properties:
        model: {type: string, description: 'A name, or a pattern in which `*` matches any text.'}
        input: {type: number, minimum: 0, maximum: 1000000}
        output: {type: number, minimum: 0, maximum: 1000000}
        cache_read: {type: [number, 'null'], minimum: 0, maximum: 1000000}
        cache_write:
          type: [number, 'null']
          minimum: 0
          maximum: 1000000
          description: For the cache's default lifetime.
        cache_write_1h: {type: [number, 'null'], minimum: 0, maximum: 1000000}
        long_prompt_tokens:
          type: [number, 'null']
          minimum: 1
          maximum: 1000000000
          description: Past this the two long factors apply.
        long_input_factor: {type: [number, 'null'], minimum: 1, maximum: 100}
        long_output_factor: {type: [number, 'null'], minimum: 1, maximum: 100}
        fast_factor: {type: [number, 'null'], minimum: 1, maximum: 100}
        us_only_factor: {type: [number, 'null'], minimum: 1, maximum: 100}

    Price:
      type: object
      description: As in `PriceRequest`. Null means unknown.
      required:
        [model, source, as_of, input, output, cache_read, cache_write, cache_write_1h, long_prompt_tokens,
         long_input_factor, long_output_factor, fast_factor, us_only_factor]
      properties:
        model: {type: string}
        source: {type: string, enum: [operator, shipped]}
        as_of: {type: [string, 'null'], description: 'The day of the shipped table, for its prices.'}
        input: {type: number}
        output: {type: number}
        cache_read: {type: [number, 'null']}
        cache_write: {type: [number, 'null']}
        cache_write_1h: {type: [number, 'null']}
        long_prompt_tokens: {type: [number, 'null']}
        long_input_factor: {type: [number, 'null']}
        long_output_factor: {type: [number, 'null']}
        fast_factor: {type: [number, 'null']}
        us_only_factor: {type: [number, 'null']}

    PricePage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Price'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    UsageTotalPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/UsageTotal'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    Limits:
      type: object
      required: [workspace_size, artifacts_size]
      properties:
        workspace_size: {type: integer, format: int64, description: In bytes.}
        artifacts_size: {type: integer, format: int64, description: In bytes.}

    ProjectKey:
      description: Chosen by the client.
      type: string
      pattern: '^[0-9a-f]{1,64}$'

    ProjectLayer:
      type: object
      required: [sha256, size]
      properties:
        sha256: {$ref: '#/components/schemas/Sha256'}
        size: {type: integer, format: int64}

    Progress:
      type: object
      required: [received, complete]
      properties:
        received: {type: integer, format: int64, description: Where the next part must start.}
        complete: {type: boolean, description: 'All is there, and has the right SHA-256.'}

    Secret:
      description: Never with its value.
      type: object
      required: [name, any_task, allow_in_files, allow_push, agents, created_at, updated_at]
      properties:
        name: {$ref: '#/components/schemas/SecretName'}
        any_task: {type: boolean}
        allow_in_files: {type: boolean}
        allow_push: {type: boolean}
        agents: {type: array, items: {type: string}, description: Those that hold it.}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}

    SecretRequest:
      type: object
      additionalProperties: false
      required: [name, value]
      properties:
        name: {$ref: '#/components/schemas/SecretName'}
        value: {type: string, minLength: 1}
        any_task: {type: boolean, default: false, description: Whether a member's task may name it.}
        allow_in_files: {type: boolean, default: false, description: Whether patches and artifacts may hold it and an agent's model may read it.}
        allow_push: {type: boolean, default: false, description: Whether a task that clones with it may have `workspace.push`.}

    SecretPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Secret'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    AgentRequest:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: {$ref: '#/components/schemas/Name'}
        adapter: {$ref: '#/components/schemas/Adapter'}
        adapter_config: {$ref: '#/components/schemas/AdapterConfigRequest'}
        tags: {type: array, items: {$ref: '#/components/schemas/TagPattern'}, maxItems: 64}
        gpus: {type: integer, minimum: 0, maximum: 256}
        volumes: {type: array, items: {$ref: '#/components/schemas/Name'}, maxItems: 16}
        secrets: {type: array, items: {$ref: '#/components/schemas/SecretName'}, maxItems: 64}
        accepts_workspaces:
          type: [boolean, 'null']
          description: Whether a member's task may bring files and take artifacts. Null for the default.
        max_timeout_seconds: {type: integer, minimum: 1, maximum: 31536000, description: The longest timeout that its tasks can have.}
      examples: [{name: reviewer, adapter: claude_sandbox}]

    AgentUpdate:
      description: It replaces every setting.
      type: object
      additionalProperties: false
      properties:
        adapter: {$ref: '#/components/schemas/Adapter'}
        adapter_config: {$ref: '#/components/schemas/AdapterConfigRequest'}
        tags: {type: array, items: {$ref: '#/components/schemas/TagPattern'}, maxItems: 64}
        gpus: {type: integer, minimum: 0, maximum: 256}
        volumes: {type: array, items: {$ref: '#/components/schemas/Name'}, maxItems: 16}
        secrets: {type: array, items: {$ref: '#/components/schemas/SecretName'}, maxItems: 64}
        accepts_workspaces:
          type: [boolean, 'null']
          description: Whether a member's task may bring files and take artifacts. Null for the default.
        max_timeout_seconds: {type: integer, minimum: 1, maximum: 31536000, description: The longest timeout that its tasks can have.}
      examples: [{adapter: claude_sandbox, adapter_config: {max_turns: 20}}]

    Agent:
      description: A preset for tasks.
      type: object
      required:
        [name, adapter, adapter_config, tags, secrets, accepts_workspaces, effective, created_at, updated_at]
      properties:
        name: {$ref: '#/components/schemas/Name'}
        adapter: {$ref: '#/components/schemas/Adapter'}
        adapter_config: {$ref: '#/components/schemas/AdapterConfig'}
        tags: {type: array, items: {type: string}}
        secrets: {type: array, items: {type: string}}
        gpus: {type: integer}
        volumes: {type: array, items: {type: string}}
        accepts_workspaces: {type: [boolean, 'null'], description: Null for the default.}
        max_timeout_seconds: {type: integer}
        effective: {$ref: '#/components/schemas/EffectiveSettings'}
        published: {$ref: '#/components/schemas/Publication'}
        created_at: {type: string, format: date-time}
        updated_at: {type: string, format: date-time}

    EffectiveSettings:
      description: What applies, once defaults are filled in.
      type: object
      required: [accepts_workspaces]
      properties:
        accepts_workspaces: {type: boolean}

    Publication:
      type: object
      required: [description, card]
      properties:
        description: {type: string}
        card: {type: string, enum: [extended, public]}

    PublishRequest:
      type: object
      additionalProperties: false
      properties:
        description: {type: string, maxLength: 1000, description: One line. By default it stays as it is.}
        public: {type: boolean, default: false, description: Whether the public card lists it too.}

    AgentPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Agent'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    Rule:
      type: object
      required: [rule, private, created_at]
      properties:
        rule: {type: string}
        private: {type: boolean, description: It may lead to a private address.}
        created_at: {type: string, format: date-time}

    AddedRule:
      allOf:
        - {$ref: '#/components/schemas/Rule'}
        - type: object
          required: [added]
          properties:
            added: {type: boolean, description: 'False if it was there, with the same `private`.'}

    AddedRules:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/AddedRule'}}

    RulesRequest:
      type: object
      additionalProperties: false
      required: [rules]
      properties:
        rules:
          type: array
          items: {type: string}
          minItems: 1
          description: Each is `HOST[:PORT]`, and the host may start with `*.`.
        private: {type: boolean, default: false}
      examples: [{rules: [example.com, '*.example.org:8443']}]

    DenialTally:
      description: All of one run's equal denials so far.
      type: object
      required: [name, port, reason, count, first_at, last_at]
      properties:
        name: {type: string}
        port: {type: [integer, 'null'], minimum: 0, maximum: 65535, description: Null for a lookup.}
        reason: {type: string, description: 'A stable word, such as `not_allowed`. Expect new ones.'}
        count: {type: integer, format: int64, minimum: 0}
        first_at: {type: string, format: date-time}
        last_at: {type: string, format: date-time}

    Denial:
      allOf:
        - {$ref: '#/components/schemas/DenialTally'}
        - type: object
          required: [company, task, run]
          properties:
            company: {$ref: '#/components/schemas/Name'}
            task: {$ref: '#/components/schemas/Id'}
            run: {$ref: '#/components/schemas/Id'}

    DeniedName:
      type: object
      required:
        [name, count, reasons, ports, tasks, task_count, first_at, last_at, causes, allowed, suggested_rules]
      properties:
        name: {type: string}
        count: {type: integer, format: int64}
        reasons: {type: array, items: {type: string}}
        ports: {type: array, items: {type: integer}}
        tasks: {type: array, items: {$ref: '#/components/schemas/Id'}, description: The latest 20.}
        task_count: {type: integer, format: int64}
        first_at: {type: string, format: date-time}
        last_at: {type: string, format: date-time}
        causes: {type: array, items: {$ref: '#/components/schemas/DenialCause'}, description: The latest 20.}
        allowed: {type: boolean, description: The present rules cover all that was denied.}
        suggested_rules:
          type: array
          items: {type: string}
          description: Those that would allow it. Empty if it is allowed, or no plain rule would help.

    HostVerdict:
      type: object
      required: [host, port, allowed, rule, private, explanation]
      properties:
        host: {type: string}
        port: {type: integer}
        allowed: {type: boolean}
        rule: {type: [string, 'null'], description: The rule that allows it.}
        private: {type: boolean}
        explanation: {type: string}

    RulePage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Rule'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    DenialPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Denial'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    DeniedNamePage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/DeniedName'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    Invitation:
      type: object
      required: [id, companies, name, tags, uses, used, expires_at, withdrawn_at]
      properties:
        id: {type: string}
        companies: {type: array, items: {$ref: '#/components/schemas/Name'}}
        name: {type: [string, 'null']}
        tags: {type: array, items: {type: string}}
        uses: {type: integer}
        used: {type: integer}
        expires_at: {type: string, format: date-time}
        withdrawn_at: {type: [string, 'null'], format: date-time}

    OpenInvitation:
      allOf:
        - {$ref: '#/components/schemas/Invitation'}
        - {type: object, required: [for], properties: {for: {type: string, enum: [worker, peer]}}}

    IssuedInvitation:
      allOf:
        - {$ref: '#/components/schemas/Invitation'}
        - type: object
          required: [url, urls, fingerprint, secret]
          properties:
            url: {type: string, description: Where to join.}
            urls:
              type: array
              items: {type: string}
              description: That one, and then those of the instance's other running coordinators.
            fingerprint: {type: string, description: 'Of the coordinator''s CA, after `sha256:`.'}
            secret: {type: string, description: It is shown this once.}

    InvitationRequest:
      type: object
      additionalProperties: false
      properties:
        companies:
          type: array
          items: {$ref: '#/components/schemas/Name'}
          minItems: 1
          description: By default the caller's own, or `default`. Only an operator can name several.
        name: {$ref: '#/components/schemas/WorkerName', description: By default the host chooses.}
        tags:
          type: array
          items: {$ref: '#/components/schemas/Tag'}
          maxItems: 64
          description: They are granted to the worker, and become protected.
        uses: {type: integer, minimum: 1, maximum: 10000, default: 1}
        expires_in_seconds:
          $ref: '#/components/schemas/Duration'
          description: An hour by default, and at most 7 days.

    ProtectedTag:
      description: A tag that a worker has only if it was granted.
      type: object
      required: [name]
      properties:
        name: {type: string}

    Authorities:
      type: object
      required: [authorities]
      properties:
        authorities: {type: string, description: 'The trust bundle, as PEM.'}

    WorkerSummary:
      description: A worker as a list shows it. It covers only the companies that the caller can see.
      type: object
      required:
        [id, name, state, companies, tags, detected_tags, granted_tags, ignored_tags, reserved_for, slots,
         running, adapters, unavailable, gpus, gpus_in_use, volumes, draining, drain_requested, steerable,
         paused, conflict, version, joined_at, last_seen_at, certificate_expires_at, revoked_at]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        name: {type: string}
        state: {type: string, enum: [online, offline, revoked]}
        companies: {type: array, items: {$ref: '#/components/schemas/Name'}}
        tags: {type: array, items: {type: string}, description: Those in its own configuration.}
        detected_tags: {type: array, items: {type: string}}
        granted_tags: {type: array, items: {type: string}}
        ignored_tags:
          type: array
          items: {type: string}
          description: Its own, where the name is protected.
        reserved_for: {type: array, items: {type: string}}
        slots: {type: integer}
        running: {type: integer}
        adapters:
          type: array
          items: {$ref: '#/components/schemas/Adapter'}
          description: Those that it offers.
        unavailable:
          type: object
          additionalProperties: {type: string}
          description: For each other adapter, the cause.
        gpus: {type: array, items: {$ref: '#/components/schemas/Gpu'}}
        gpus_in_use: {type: integer}
        volumes: {type: array, items: {$ref: '#/components/schemas/Volume'}}
        draining: {type: boolean, description: 'By request, or because it is stopping.'}
        drain_requested: {type: boolean}
        steerable: {type: boolean, description: 'Whether the caller may tag, drain, revoke and remove it.'}
        paused: {type: [string, 'null'], description: The cause.}
        conflict: {anyOf: [{$ref: '#/components/schemas/IdentityConflict'}, {type: 'null'}]}
        version: {type: [string, 'null']}
        joined_at: {type: string, format: date-time}
        last_seen_at: {type: [string, 'null'], format: date-time}
        certificate_expires_at: {type: string, format: date-time}
        revoked_at: {type: [string, 'null'], format: date-time}

    Worker:
      allOf:
        - {$ref: '#/components/schemas/WorkerSummary'}
        - type: object
          required: [ceilings, images, networks, unavailable_networks, doctor]
          properties:
            ceilings: {$ref: '#/components/schemas/Ceilings'}
            images: {type: array, items: {type: string}}
            sandbox_images: {type: array, items: {type: string}, description: The patterns that its sandboxes accept.}
            networks: {type: array, items: {type: string}, description: Those that it offers to `docker`.}
            unavailable_networks:
              type: object
              additionalProperties: {type: string}
              description: For each other network, the cause.
            doctor:
              type: array
              items: {$ref: '#/components/schemas/Finding'}
              description: The rows found at its last start.

    Gpu:
      type: object
      required: [uuid, model]
      properties:
        uuid: {type: string}
        model: {type: string}

    VolumeGrant:
      type: object
      required: [writable, companies]
      properties:
        writable: {type: boolean}
        companies: {type: array, items: {$ref: '#/components/schemas/Name'}}

    Volume:
      allOf:
        - {$ref: '#/components/schemas/VolumeGrant'}
        - {type: object, required: [name], properties: {name: {$ref: '#/components/schemas/Name'}}}

    IdentityConflict:
      description: A second process that has used this worker's certificate.
      type: object
      required: [at, address]
      properties:
        at: {type: string, format: date-time}
        address: {type: string}

    Ceilings:
      description: The most that a task may ask for.
      allOf:
        - {$ref: '#/components/schemas/ResourceLimits'}
        - {type: object, properties: {timeout_seconds: {type: integer, format: int64}}}

    Finding:
      type: object
      required: [adapter, isolation, network, clause, status, detail, remedy]
      properties:
        adapter: {type: string}
        isolation: {type: string}
        network: {type: [string, 'null']}
        clause: {type: string}
        status: {type: string, enum: [held, broken, not_applicable]}
        detail: {type: string}
        remedy: {type: [string, 'null']}

    RemovedWorker:
      type: object
      required: [id, name, state]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        name: {type: string}
        state: {type: string, enum: [removed]}

    Retagging:
      type: object
      additionalProperties: false
      properties:
        add:
          type: array
          items: {$ref: '#/components/schemas/Tag'}
          maxItems: 64
          description: '`KEY=VALUE` replaces any other value of the key.'
        remove:
          type: array
          items: {$ref: '#/components/schemas/TagPattern'}
          maxItems: 64
          description: Without `!`.

    OpenInvitationPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/OpenInvitation'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    ProtectedTagPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/ProtectedTag'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    WorkerSummaryPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/WorkerSummary'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    Peer:
      type: object
      required:
        [id, name, kind, state, problem, last_seen_at, url, secret, tags, skills, created_at, revoked_at]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        name: {$ref: '#/components/schemas/Name'}
        kind:
          type: string
          enum: [joiner, inviter, agent]
          description: An instance that we invited, one that we joined, or any A2A agent.
        state: {type: string, enum: [connecting, online, offline, revoked, removed]}
        problem: {type: [string, 'null'], description: Why it is offline.}
        last_seen_at: {type: [string, 'null'], format: date-time}
        url:
          type: [string, 'null']
          description: Null for a joiner. Only admins are shown more than the origin.
        secret: {type: [string, 'null'], description: The name of the secret that is sent to it.}
        tags: {type: array, items: {type: string}}
        skills: {type: array, items: {type: string}}
        created_at: {type: string, format: date-time}
        revoked_at: {type: [string, 'null'], format: date-time}

    FormerPeer:
      allOf:
        - {$ref: '#/components/schemas/Peer'}
        - type: object
          properties:
            told: {type: boolean, description: 'For an inviter: whether it knows.'}

    IssuedPeerInvitation:
      allOf:
        - {$ref: '#/components/schemas/IssuedInvitation'}
        - type: object
          required: [inviter]
          properties:
            inviter:
              $ref: '#/components/schemas/Name'
              description: A name for this side, which the other may use.

    PeerInvitationRequest:
      type: object
      additionalProperties: false
      properties:
        name: {$ref: '#/components/schemas/Name', description: By default the other side chooses.}
        tags: {type: array, items: {$ref: '#/components/schemas/Tag'}, maxItems: 64}
        expires_in_seconds:
          $ref: '#/components/schemas/Duration'
          description: An hour by default, and at most 7 days.

    PeerRequest:
      oneOf:
        - {$ref: '#/components/schemas/AgentPeerRequest'}
        - {$ref: '#/components/schemas/InviterPeerRequest'}

    AgentPeerRequest:
      type: object
      additionalProperties: false
      required: [name, url]
      properties:
        name: {$ref: '#/components/schemas/Name'}
        url: {type: string, description: Where the agent's card is found.}
        tags: {type: array, items: {$ref: '#/components/schemas/Tag'}, maxItems: 64}
        secret: {$ref: '#/components/schemas/SecretName', description: It is sent as a bearer token.}
        ca: {type: string, description: As PEM. It replaces the system's authorities.}

    InviterPeerRequest:
      type: object
      additionalProperties: false
      required: [name, url, invitation, fingerprint]
      properties:
        name: {$ref: '#/components/schemas/Name'}
        url: {type: string}
        invitation: {type: string, description: The invitation's secret.}
        fingerprint: {type: string}
        tags: {type: array, items: {$ref: '#/components/schemas/Tag'}, maxItems: 64}
        own_name: {$ref: '#/components/schemas/Name', description: What to be called there.}

    PeerPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/Peer'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    Activity:
      type: object
      required: [queued, running, step_seconds, points]
      properties:
        queued: {type: integer, format: int64, description: Now.}
        running: {type: integer, format: int64, description: Now.}
        step_seconds: {type: integer}
        points:
          type: array
          items: {$ref: '#/components/schemas/ActivityPoint'}
          description: Oldest first, without gaps.

    ActivityPoint:
      type: object
      required:
        [at, submitted, started, queued, wait_seconds, outcomes, input_tokens, output_tokens, cost_usd,
         runs_of_unknown_cost]
      properties:
        at: {type: string, format: date-time, description: The start of the step.}
        submitted: {type: integer, format: int64}
        started: {type: integer, format: int64}
        queued: {type: integer, format: int64, description: The greatest depth of the queue.}
        wait_seconds:
          anyOf: [{$ref: '#/components/schemas/WaitingTimes'}, {type: 'null'}]
          description: Null if no task started.
        outcomes: {$ref: '#/components/schemas/OutcomeCounts'}
        input_tokens: {type: integer, format: int64}
        output_tokens: {type: integer, format: int64}
        cost_usd: {type: number, description: The sum of the known costs.}
        runs_of_unknown_cost: {type: integer, format: int64}

    WaitingTimes:
      description: From submission to the first start.
      type: object
      required: [median, p95, max]
      properties:
        median: {type: number}
        p95: {type: number}
        max: {type: number}

    OutcomeCounts:
      description: Of the tasks that ended.
      type: object
      required: [succeeded, failed, timed_out, cancelled, lost]
      properties:
        succeeded: {type: integer, format: int64}
        failed: {type: integer, format: int64}
        timed_out: {type: integer, format: int64}
        cancelled: {type: integer, format: int64}
        lost: {type: integer, format: int64}

    DenialTimeline:
      type: object
      required: [step_seconds, points]
      properties:
        step_seconds: {type: integer}
        points:
          type: array
          items: {$ref: '#/components/schemas/DenialPoint'}
          description: Oldest first, without gaps.

    DenialPoint:
      type: object
      required: [at, count, tasks]
      properties:
        at: {type: string, format: date-time, description: The start of the step.}
        count: {type: integer, format: int64}
        tasks: {type: integer, format: int64}

    DenialCause:
      type: object
      required: [reason, port, count, last_at]
      properties:
        reason: {type: string}
        port: {type: [integer, 'null'], description: Null for a lookup.}
        count: {type: integer, format: int64}
        last_at: {type: string, format: date-time}

    EgressPreset:
      type: object
      required: [name, rules]
      properties:
        name: {type: string}
        rules: {type: array, items: {type: string}}

    EgressPresetPage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/EgressPreset'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    ArtifactFile:
      type: object
      required: [index, path, type, size, link_target]
      properties:
        index: {type: integer}
        path: {type: string}
        type: {type: string, enum: [file, link]}
        size: {type: integer, format: int64}
        link_target: {type: [string, 'null']}

    ArtifactFilePage:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/ArtifactFile'}}
        next_cursor: {$ref: '#/components/schemas/NextCursor'}

    ConsoleLinkRequest:
      type: object
      additionalProperties: false
      properties:
        machine:
          type: string
          description: >-
            The fingerprint of the caller's machine, as `trimus console` sends it. Without it, a caller on
            loopback counts as being on the coordinator's.

    ConsoleLink:
      type: object
      required: [url, code, expires_at, via]
      properties:
        url: {type: string, description: It ends in `/sign-in#` and the code.}
        code: {type: string}
        expires_at: {type: string, format: date-time}
        via: {type: string, enum: [public, loopback, private], description: The listener that it leads to.}

    SignInRequest:
      type: object
      additionalProperties: false
      required: [code]
      properties:
        code: {type: string, description: A link's.}

    ConsoleSession:
      type: object
      required: [expires_at]
      properties:
        expires_at: {type: string, format: date-time}

    IssuedConsoleSession:
      allOf:
        - {$ref: '#/components/schemas/ConsoleSession'}
        - type: object
          required: [key]
          properties:
            key: {type: string, description: For the header `X-Trimus-Session-Key`.}

    JoinRequest:
      type: object
      required: [secret, name, certificate_request, protocol]
      properties:
        secret: {type: string, description: The invitation's.}
        name: {$ref: '#/components/schemas/WorkerName', description: It is ignored if the invitation has one.}
        certificate_request: {type: string, description: As PEM.}
        protocol: {type: integer, minimum: 1}

    JoinReply:
      type: object
      required: [worker, name, companies, certificate, authorities, protocol]
      properties:
        worker: {$ref: '#/components/schemas/Id'}
        name: {type: string}
        companies: {type: array, items: {$ref: '#/components/schemas/Name'}}
        certificate: {type: string, description: As PEM.}
        authorities: {type: string, description: As PEM.}
        protocol: {type: integer}

    RenewRequest:
      type: object
      required: [certificate_request]
      properties:
        certificate_request: {type: string, description: 'As PEM, for the key that the worker enrolled with.'}

    RenewReply:
      type: object
      required: [certificate, authorities, renew_in_ms]
      properties:
        certificate: {type: string, description: As PEM.}
        authorities: {type: string, description: As PEM.}
        renew_in_ms: {type: integer, format: int64}

    Policy:
      description: A company's allowlist.
      type: object
      required: [company, version, rules]
      properties:
        company: {$ref: '#/components/schemas/Name'}
        version: {type: integer, format: int64, description: It grows with every change.}
        rules: {type: array, items: {$ref: '#/components/schemas/PolicyRule'}}

    PolicyRule:
      type: object
      required: [rule, private]
      properties:
        rule: {type: string}
        private: {type: boolean}

    Availability:
      type: object
      properties:
        unavailable: {type: [string, 'null'], description: 'The cause, if it is not offered.'}

    AdapterSupport:
      allOf:
        - {$ref: '#/components/schemas/Availability'}
        - type: object
          required: [limits_memory, limits_cpus]
          properties:
            limits_memory: {type: boolean}
            limits_cpus: {type: boolean}
            no_gpus: {type: [string, 'null'], description: Why it cannot give a run GPUs.}

    HostProfile:
      description: What a host accepts.
      type: object
      required: [tags, slots]
      properties:
        tags: {type: array, items: {$ref: '#/components/schemas/Tag'}, maxItems: 64}
        slots: {type: integer, minimum: 1, maximum: 100000}
        adapters:
          type: object
          additionalProperties: {$ref: '#/components/schemas/AdapterSupport'}
          description: By adapter. Unknown ones are ignored.
        default_adapter: {$ref: '#/components/schemas/Adapter', description: What runs a `remote` task.}
        ceilings: {$ref: '#/components/schemas/Ceilings'}
        workspaces: {$ref: '#/components/schemas/Availability'}
        images: {type: array, items: {type: string}}
        networks: {type: object, additionalProperties: {$ref: '#/components/schemas/Availability'}}
        detected_tags: {type: array, items: {$ref: '#/components/schemas/Tag'}, maxItems: 64}
        reserved_for: {type: array, items: {$ref: '#/components/schemas/Tag'}, maxItems: 64}
        gpus: {type: array, items: {$ref: '#/components/schemas/Gpu'}, maxItems: 256}
        volumes: {type: object, additionalProperties: {$ref: '#/components/schemas/VolumeGrant'}}
        doctor: {type: array, items: {$ref: '#/components/schemas/Finding'}}
        paused: {type: string, description: The cause.}
        draining: {type: boolean}
        memory: {type: integer, format: int64, description: 'What its runs may ask for together, in bytes.'}
        sandbox_images:
          type: object
          additionalProperties: {type: array, items: {type: string}}
          description: For each pattern of images, the companies whose sandboxes may use it.
        no_sandbox_images: {type: string, description: 'The cause, if no sandbox can run on an image.'}
        agent_policy: {$ref: '#/components/schemas/AgentPolicy'}

    AgentPolicy:
      description: What a host lets tasks pass to the agent CLIs.
      type: object
      properties:
        clis:
          type: object
          additionalProperties: {$ref: '#/components/schemas/CliAllowlists'}
          description: By CLI. Unknown ones are ignored.
        forbids_bypass: {type: boolean, description: '`TRIMUS_FORBID_DANGEROUS_CLAUDE_PERMISSIONS` holds on it.'}

    CliAllowlists:
      type: object
      required: [allowed_args, allowed_env]
      properties:
        allowed_args: {type: array, items: {type: string}}
        allowed_env: {type: array, items: {type: string}}

    HelloRequest:
      type: object
      required: [session, protocol, version, profile, boot_id]
      properties:
        session: {$ref: '#/components/schemas/Id', description: New for each process.}
        protocol: {type: integer, minimum: 1}
        version: {type: string}
        profile: {$ref: '#/components/schemas/HostProfile'}
        boot_id: {type: string, maxLength: 64, description: Stands for one state directory during one boot.}

    HelloReply:
      type: object
      required: [protocol, lease_seconds, policies, renew_in_ms, time, guardrails]
      properties:
        protocol: {type: integer}
        lease_seconds: {type: integer}
        policies:
          type: array
          items: {$ref: '#/components/schemas/Policy'}
          description: One for each company served.
        renew_in_ms: {type: integer, format: int64}
        time: {type: string, format: date-time, description: By the coordinator's clock.}
        guardrails:
          type: object
          additionalProperties: true
          description: Those that are set on the coordinator, by the names of their variables.

    Submission:
      anyOf:
        - {$ref: '#/components/schemas/TaskRequest'}
        - {type: array, minItems: 1, maxItems: 1000, items: {$ref: '#/components/schemas/TaskRequest'}}

    Submitted:
      anyOf:
        - {$ref: '#/components/schemas/Task'}
        - {$ref: '#/components/schemas/SubmittedTasks'}

    SubmittedTasks:
      type: object
      required: [items]
      properties:
        items: {type: array, items: {$ref: '#/components/schemas/SubmittedTask'}, description: In the array's order.}

    SubmittedTask:
      type: object
      required: [id, state, is_new]
      properties:
        id: {$ref: '#/components/schemas/Id'}
        state: {$ref: '#/components/schemas/State'}
        is_new: {type: boolean, description: False if a task already had its `idempotency_key`.}

    Offer:
      description: It lapses in 10 s, at no cost to the task.
      type: object
      required: [company, task, attempt]
      properties:
        company: {$ref: '#/components/schemas/Name'}
        task: {$ref: '#/components/schemas/Id'}
        attempt: {type: integer, minimum: 1, maximum: 1000000}

    Assignment:
      type: object
      required: [spec, policy, run_secrets, worker_secrets, secrets_allowed_in_files, prices, max_log_size]
      properties:
        spec: {type: string, description: 'A TaskSpec with its `prompt`, as JSON text.'}
        policy:
          anyOf: [{$ref: '#/components/schemas/Policy'}, {type: 'null'}]
          description: If the worker's is older.
        run_secrets: {type: object, additionalProperties: {type: string}, description: The run's variables.}
        worker_secrets:
          type: object
          additionalProperties: {type: string}
          description: Those that the worker uses on the run's behalf.
        secrets_allowed_in_files:
          type: array
          items: {type: string}
          description: The names of those that may leave in a patch or an artifact.
        prices:
          type: string
          description: For claude or codex, the tables of prices as JSON text, of which an earlier one wins. Else empty.
        max_log_size: {type: [integer, 'null'], format: int64, description: What the coordinator keeps of a log.}
        submitter: {type: string, description: Stands for whoever chose the files. A cache of one serves no other.}
        run: {$ref: '#/components/schemas/Id', description: 'Among `starts`, the free run that it took.'}
        task: {$ref: '#/components/schemas/Id', description: 'Among `starts`, its task.'}

    Outcome:
      type: object
      required: [state]
      properties:
        state: {type: string, enum: [succeeded, failed, timed_out, cancelled, lost]}
        exit_code: {type: [integer, 'null'], minimum: 0, maximum: 255}
        failure: {anyOf: [{$ref: '#/components/schemas/Failure'}, {type: 'null'}]}
        result: {$ref: '#/components/schemas/Result'}

    ReportRequest:
      type: object
      required: [company, run]
      properties:
        company: {$ref: '#/components/schemas/Name'}
        run: {$ref: '#/components/schemas/Id'}
        chunks:
          type: array
          items: {$ref: '#/components/schemas/LogChunk'}
          description: Contiguous. Bytes that are already stored are skipped.
        denials: {type: array, items: {$ref: '#/components/schemas/DenialTally'}}
        outcome:
          anyOf: [{$ref: '#/components/schemas/Outcome'}, {type: 'null'}]
          description: It comes with the last chunk, or after it.

    ReportReply:
      type: object
      required: [log_size]
      properties:
        log_size:
          type: integer
          format: int64
          description: If the chunks began past it, neither they nor the outcome were taken.

    Room:
      description: How many more tasks the worker would take. The highest `number` in the session stands.
      type: object
      required: [slots, number]
      properties:
        slots: {type: integer, minimum: 0, maximum: 64}
        number: {type: integer, format: int64, minimum: 0}

    FreeRun:
      description: An id in the worker's journal, under which a task of that company may start.
      type: object
      required: [company, run]
      properties:
        company: {$ref: '#/components/schemas/Name'}
        run: {$ref: '#/components/schemas/Id'}
        offer:
          anyOf: [{$ref: '#/components/schemas/Offer'}, {type: 'null'}]
          description: Then no other task may.

    Heartbeat:
      description: It renews leases. The reply is held for at most a third of a lease.
      type: object
      required: [runs, stopping, executing]
      properties:
        runs: {type: array, items: {$ref: '#/components/schemas/Id'}, description: Every run in its journal.}
        stopping:
          type: array
          items: {$ref: '#/components/schemas/Id'}
          description: Those that it needs no further order to stop.
        executing:
          type: array
          items: {$ref: '#/components/schemas/Id'}
          description: Those that have started.

    SyncRequest:
      type: object
      required: [session]
      properties:
        session: {$ref: '#/components/schemas/Id'}
        policies:
          type: object
          additionalProperties: {type: integer, format: int64, minimum: 0}
          description: The version that it holds, by company.
        reports: {type: array, maxItems: 64, items: {$ref: '#/components/schemas/ReportRequest'}}
        room: {$ref: '#/components/schemas/Room'}
        free_runs: {type: array, maxItems: 64, items: {$ref: '#/components/schemas/FreeRun'}}
        claims: {type: boolean, description: 'It waits for offers, in place of any earlier call that did.'}
        heartbeat: {$ref: '#/components/schemas/Heartbeat'}
        wait_seconds: {type: integer, minimum: 0, maximum: 60}

    SyncReply:
      type: object
      properties:
        log_sizes:
          type: array
          items: {type: [integer, 'null'], format: int64}
          description: For each report, how much of its log is stored. One that was refused has null.
        starts: {type: array, items: {$ref: '#/components/schemas/Assignment'}}
        spent:
          type: array
          items: {$ref: '#/components/schemas/Id'}
          description: Free runs under which no task runs, and none will.
        offers: {type: array, items: {$ref: '#/components/schemas/Offer'}}
        stop: {type: array, items: {$ref: '#/components/schemas/Stop'}}
        policies:
          type: array
          items: {$ref: '#/components/schemas/Policy'}
          description: Those that are newer.

    Stop:
      type: object
      required: [run, reason]
      properties:
        run: {$ref: '#/components/schemas/Id'}
        reason: {type: string, description: '`cancelled`, `superseded`, or `conversation_deleted` until `stopping` lists the run.'}

    Skills:
      type: object
      required: [skills]
      properties:
        skills:
          type: array
          items: {type: string}
          description: The agents that this side publishes to the other.

    PeerJoinRequest:
      allOf:
        - {$ref: '#/components/schemas/Skills'}
        - type: object
          required: [secret, name, certificate_request, protocol]
          properties:
            secret: {type: string, description: The invitation's.}
            name: {$ref: '#/components/schemas/Name', description: It is ignored if the invitation has one.}
            certificate_request: {type: string, description: As PEM.}
            protocol: {type: integer, minimum: 1}

    PeerJoinReply:
      allOf:
        - {$ref: '#/components/schemas/JoinReply'}
        - type: object
          required: [skills, hop]
          properties:
            skills: {type: array, items: {type: string}}
            hop: {type: string, description: What stands for the inviter in a task's `via`.}
