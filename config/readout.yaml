# An example project. All of its data is synthetic: `readout demo` writes it into data/.
title: Demo with synthetic data
timezone: UTC
schedule: "0 * * * *"
publish: ../site

sources:
  requests: [data/requests-*.parquet, data/drafts-requests.csv]
  events:
    - path: data/events-*.csv
      columns: {name: event, time: occurred_at}
    - data/drafts-events.csv
  exposures: data/drafts-exposures.csv
  routing: [data/routing-*.csv, data/drafts-routing.csv]
  runs: [data/board-runs.csv, data/drill-runs.jsonl]
  usage: data/board-usage.csv
  cards: data/cards.csv
  card_events: data/card-events.csv
  pins: data/pins.csv
  trials: data/trials.parquet

# Dollars per million tokens, for rows that bring no cost. The models are made up.
prices:
  atlas-large: {input: 5, output: 20}
  atlas-medium: {input: 2, output: 8}
  atlas-small: {input: 0.4, output: 1.6}

board:
  terminal_columns: [done, cancelled]

experiments:
  new-features:
    hypothesis: birch-2 gets as many new features merged as atlas-large, for about half the cost.
    owner: Developer tools team

features:
  support-chat:
    planned_users: 8000
    exclude_users: ["qa-*"]
    metrics:
      resolved: {conversion: resolved, primary: true}
      engaged: {conversion: {resolved: 1, upgrade: 3}}
      rating: {value: avg(rating)}
      revenue: {value: sum(upgrade) - sum(refund)}
      escalations: {value: count(escalated), better: lower, guardrail: 20%}
      latency: {value: avg(call.latency_ms)}
      slowest: {value: p95(call.latency_ms)}
  search-summary:
    metrics:
      clicked: {conversion: click, primary: true}
      spend: {value: sum(call.cost_usd)}
  ticket-triage:
    metrics:
      replied: {conversion: reply_sent, primary: true}
  concise-drafts:
    hypothesis: Support staff send shorter drafts more often, and they cost less.
    owner: Support tools team
    calls: [reply-drafts]
    metrics:
      drafts_sent: {value: count(draft_sent) / count(call), primary: true}
      quality: {value: avg(judge), calibrate_with: label, guardrail: 5%}

evaluations:
  sql-questions:
    hypothesis: birch-2 writes SQL as well as atlas-large, for a third of the cost.
    owner: Data platform team
