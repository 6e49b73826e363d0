retry:
  attempts: 4
  throttle: on
  rate: 60/min
  throttle_max_wait: 30s
  breaker: true
  breaker_failures: 70
  breaker_window: 100
  breaker_cooldown: 1m0s
  budget: 12.5%
