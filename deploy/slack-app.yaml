# A Slack app for `sayso slack`, in Socket Mode. docs/chat.md says what to change for HTTP.
display_information:
  name: Sayso
  description: Approve or deny an AI agent's tool calls
features:
  # Without this, nobody can write to the app in a direct message.
  app_home: {messages_tab_enabled: true, messages_tab_read_only_enabled: false}
  bot_user: {display_name: Sayso}
  slash_commands:
    - {command: /approve, description: Approve a waiting call, usage_hint: "[code]"}
    - {command: /deny, description: Deny a call, usage_hint: "[code] [reason]"}
oauth_config:
  scopes:
    bot:
      - chat:write
      - commands
      # Who answered, and whom to mention in a reminder.
      - users:read
      - users:read.email
      # Typed replies, and finding a card again after a restart.
      - channels:history
      - groups:history
      - im:history
      - mpim:history
settings:
  socket_mode_enabled: true
  interactivity: {is_enabled: true}
  event_subscriptions:
    bot_events: [message.channels, message.groups, message.im, message.mpim]
