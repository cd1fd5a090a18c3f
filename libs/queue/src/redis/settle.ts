// A claim is two hash fields: its messages, packed, and one letter for each of them. Settling a message
// counts only while its letter is still open, which fences off a consumer that outlived its lease and
// makes it safe to repeat a settlement whose reply was lost.
export const OPEN = '.';
export const Outcome = {
  /** Done, with no id to remember and no order key to pass on, so Redis need not unpack it. */
  dropped: 'a',
  finished: 'f',
  returned: 'r',
  detailed: 'x',
} as const;

export type Detail =
  { snooze: number } | { snoozeUntil: number } | { retry: number } | { label: string; failure: string };

export interface Settlement {
  claim: number;
  /** A letter for each message. Where they run out, the rest are returned. */
  outcomes: string;
  /** By place in the claim, from 1. */
  details?: Record<number, Detail>;
}

/** The first step of every claim. */
export const SETTLE = String.raw`
local completed = 0

local function apply(outcome, element, detail, fallback_id)
  if outcome == '${Outcome.finished}' then return finish(element:match(LABELS)) end
  if outcome ~= '${Outcome.detailed}' then
    returning[#returning + 1] = element
    return
  end
  local m = parse(element, fallback_id)
  -- It ran to an end, so the crashes that it was part of were not its doing.
  m.crashes = ''
  if detail.snooze or detail.snoozeUntil then m.snoozes = plus_one(m.snoozes) else m.attempts = plus_one(m.attempts) end
  if detail.failure then bury(m, detail.label, detail.failure)
  else postpone(m, detail.snoozeUntil or due_after(detail.snooze or detail.retry)) end
end

local function settle(claim, outcomes, details)
  local states = call('HGET', held, claim)
  if not states then return end
  if #outcomes == #states and not outcomes:find('[^${Outcome.dropped}]') then
    completed = completed + #outcomes
    return call('HDEL', held, claim, claim .. ':messages')
  end
  local elements, after = nil, {}
  for i = 1, #states do
    local state, outcome = states:sub(i, i), outcomes:sub(i, i)
    if state == '${OPEN}' and outcome ~= '${OPEN}' then
      state = '-'
      if outcome == '${Outcome.dropped}' or outcome == '${Outcome.finished}' then completed = completed + 1 end
      if outcome ~= '${Outcome.dropped}' then
        elements = elements or cmsgpack.unpack(call('HGET', held, claim .. ':messages'))[1]
        local detailed = outcome == '${Outcome.detailed}'
        apply(outcome, elements[i], detailed and details[tostring(i)], detailed and request.idPrefix .. claim .. '.' .. i)
      end
    end
    after[i] = state
  end
  states = table.concat(after)
  if states:find('${OPEN}', 1, true) then call('HSET', held, claim, states)
  else call('HDEL', held, claim, claim .. ':messages') end
end

for _, settlement in ipairs(request.settlements) do settle(settlement.claim, settlement.outcomes, settlement.details) end
if completed > 0 then call('HINCRBY', meta, 'completed', completed) end
`;
