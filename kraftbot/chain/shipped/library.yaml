tasks:
  code_review: {kind: agent, skill: code_review, profile: strong}
  security_review: {kind: agent, skill: security_review, profile: deep}
  repair: {kind: agent, skill: repair, profile: strong}
  strict_judge: {kind: agent, skill: strict_judge, profile: fast}
  gate_review: {kind: agent, skill: gate_review, profile: strong}
