# Limits for the example's API. Serve them with "go run ./example -policy example/policy.yaml",
# and edit this file while it runs. docs/policy.md describes every field.
rules:
  - name: hello
    routes: [GET /hello]
    key: ip
    limit: {type: sliding_log, max: 5, per: 1m}

  - name: anonymous
    when: anonymous
    except: [GET /metrics]
    key: ip
    limit: {type: sliding_log, max: 60, per: 1m}

  - name: scanners
    key: ip
    count_on: [404]
    limit: {type: lockout, max: 20, per: 1m, lock_for: 1m, max_lock_for: 24h}

  - name: login
    routes: [POST /login]
    key: body:user
    fold_key: true
    limit: {type: lockout, max: 10, per: 10m, lock_for: 10m}
    refund_on: [200]

  - name: rate
    when: signed_in
    key: user
    plans:
      free: {type: token_bucket, rate: 5, per: 1s}
      pro: {type: token_bucket, rate: 50, per: 1s}

  - name: quota
    when: signed_in
    key: user
    plans:
      free: {type: quota, max: 100, per: month}
      pro: {type: quota, max: 10000, per: month}
    costs: {POST /export: 20, GET /quota: 0}
    refund_on: [5xx]
    history: {days: 400}

  - name: overage
    overflow_of: quota
    key: user
    plans:
      free: {type: quota, max: 0, per: lifetime}
      pro: {type: quota, max: 90000, per: month}
    history: {days: 400}

  # This only reserves. The handler in stream.go settles the real cost.
  - name: tokens
    when: signed_in
    routes: [GET /stream]
    key: user
    plans:
      free: {type: quota, max: 1000, per: month}
      pro: {type: quota, max: 100000, per: month}
    costs: {GET /stream: 100}
    history: {days: 400}
