# The sandbox is what confines an agent, so each CLI's own permission prompts are off. So is all
# that it would load from the tree or from HOME. It needs few retries, since the gateway makes them.
harnesses:
  claude:
    program: claude
    native: "@anthropic-ai/claude-code-linux-*/claude"
    provider: anthropic
    log: claude
    # It would wait for a background job, which may be a server, and then start another turn.
    last_line: '"type":"result"'
    args: >-
      --print --output-format stream-json --verbose --no-session-persistence
      --permission-mode bypassPermissions
      --safe-mode --setting-sources user --strict-mcp-config --disable-slash-commands
    model_args: --model {model}
    effort_args: --effort {effort}
    budget_args: --max-budget-usd {budget_usd}
    offline_args: --tools Bash,Read,Edit,Write,Glob,Grep
    network_args: --tools Bash,Read,Edit,Write,Glob,Grep,WebFetch,WebSearch
    env:
      ANTHROPIC_API_KEY: "{token}"
      ANTHROPIC_BASE_URL: "{endpoint}"
      HOME: "{config}"
      CLAUDE_CONFIG_DIR: "{config}"
      CLAUDE_ENV_FILE: "{config}/commands.sh"
      CLAUDE_CODE_SHELL: /bin/bash
      # Without it, Claude Code refuses to run without prompts in a container whose user is root.
      IS_SANDBOX: 1
      CLAUDE_CODE_DISABLE_CLAUDE_MDS: 1
      CLAUDE_CODE_DISABLE_FILE_MENTIONS: 1
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: 1
      CLAUDE_CODE_NO_MODEL_FALLBACK: 1
      CLAUDE_CODE_MAX_RETRIES: 2
      DISABLE_AUTOUPDATER: 1
    files:
      # The agent's commands get the HOME that setup filled. The CLI itself does not.
      commands.sh: export HOME="{home}"

  codex:
    program: codex
    native: "@openai/codex-linux-*/vendor/*/bin/codex"
    provider: openai
    log: codex
    args: exec --json --ephemeral --ignore-rules --skip-git-repo-check
    model_args: --model {model}
    effort_args: --config model_reasoning_effort={effort}
    offline_args: --config web_search=disabled
    env:
      OPENAI_API_KEY: "{token}"
      HOME: "{config}"
      CODEX_HOME: "{config}"
    files:
      config.toml: |
        model_provider = "kraftbot"
        approval_policy = "never"
        sandbox_mode = "danger-full-access"
        # A login shell would read HOME's profile, and take the project's tools off PATH.
        allow_login_shell = false
        project_doc_max_bytes = 0
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        otel.metrics_exporter = "none"
        skills.include_instructions = false
        skills.bundled.enabled = false
        shell_environment_policy.set.HOME = "{home}"
        projects."{tree}".trust_level = "untrusted"

        [features]
        apps = false
        hooks = false
        plugins = false
        goals = false
        image_generation = false
        shell_snapshot = false
        skill_mcp_dependency_install = false
        unbounded_connection_retries = false

        [model_providers.kraftbot]
        name = "kraftbot"
        base_url = "{endpoint}"
        env_key = "OPENAI_API_KEY"
        wire_api = "responses"
        request_max_retries = 0
        stream_max_retries = 2

  gemini:
    program: gemini
    provider: gemini
    log: gemini
    args: >-
      --output-format stream-json --policy {config}/allow.toml
      --include-directories {inputs},{results}
    model_args: --model {model}
    offline_args: --policy {config}/offline.toml
    # It would paste the file that follows an @ into the prompt, outside any fence.
    escape: "@"
    notes: >-
      Your shell tool refuses git, and commands that it takes for dangerous, such as rm -f.
      Do without them.
    env:
      GEMINI_API_KEY: "{token}"
      GOOGLE_GEMINI_BASE_URL: "{endpoint}"
      GEMINI_CLI_HOME: "{config}"
      GEMINI_CLI_NO_RELAUNCH: "true"
      # Even --skip-trust would load the tree's GEMINI.md, skills and agents.
      GEMINI_CLI_TRUST_WORKSPACE: "false"
    files:
      .gemini/settings.json: |
        {
          "security": {
            "auth": {"selectedType": "gemini-api-key"},
            "folderTrust": {"enabled": false}
          },
          "general": {"enableAutoUpdate": false, "maxAttempts": 3},
          "privacy": {"usageStatisticsEnabled": false},
          "advanced": {"ignoreLocalEnv": true},
          "experimental": {"enableAgents": false},
          "hooksConfig": {"enabled": false},
          "skills": {"enabled": false}
        }
      allow.toml: |
        [[rule]]
        toolName = "*"
        decision = "allow"
        priority = 100
        allowRedirection = true
        allowCommandSubstitution = true

        [[rule]]
        toolName = ["ask_user", "enter_plan_mode"]
        decision = "deny"
        priority = 200
      offline.toml: |
        [[rule]]
        toolName = ["google_web_search", "web_fetch"]
        decision = "deny"
        priority = 200

profiles:
  fast:
    claude: {model: sonnet, effort: low}
    codex: {model: gpt-6-luna, effort: medium}
    gemini: {model: flash}
  strong:
    claude: {model: opus, effort: medium}
    codex: {model: gpt-6.2-sol, effort: medium}
    gemini: {model: pro}
  deep:
    claude: {model: opus, effort: xhigh}
    codex: {model: gpt-6.3-astra, effort: high}
    gemini: {model: pro}
