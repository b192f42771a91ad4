import { expect, test } from 'vitest';
import { explain } from '../tenant/explain';
import { describeUse } from '../tenant/use';
import { bytes, parseSpan, sentence, span } from './format';

test('a span is told in its largest units', () => {
  const told = ['72h', '1h30m5s', '61s', '0s'].map((it) => span(parseSpan(it)));
  expect(told).toEqual(['3 days', '1 hour 30 minutes', '1 minute 1 second', '0 seconds']);
});

test('a size is told in binary units', () => {
  expect([0, 1023, 7_701_007].map(bytes)).toEqual(['0 B', '1023 B', '7.3 MiB']);
});

test('a clause becomes a sentence, but a field or a command keeps its case', () => {
  expect(sentence('the profile is missing')).toBe('The profile is missing.');
  expect(sentence('spec.quota is too high.')).toBe('spec.quota is too high.');
  expect(sentence('kubectl manages it')).toBe('kubectl manages it.');
});

test('a use that is unknown has no percentage', () => {
  expect(describeUse({ resource: 'pods', hard: '9' })).toEqual({
    percent: null,
    text: 'Unknown, of 9',
  });
  expect(describeUse({ resource: 'requests.memory', hard: '8Gi', atLeast: '1536Mi' })).toEqual({
    percent: null,
    text: 'At least 1.5 GiB of 8 GiB',
  });
});

test('thousandths of a core are told as cores', () => {
  expect(
    describeUse({ resource: 'requests.cpu', used: '5500m', hard: '16', percent: 34 }).text,
  ).toBe('5.5 of 16');
});

test('the remedy of a broken rule is told apart, and other messages stay whole', () => {
  const message = 'spec.profile: "gold" is missing; create it (ProfileNotFound)';
  expect(explain({ reason: 'ProfileNotFound', message })).toEqual({
    problem: '"gold" is missing.',
    remedy: 'Create it.',
  });
  expect(explain({ reason: 'Unreachable', message: 'it timed out; twice' })).toEqual({
    problem: 'It timed out; twice.',
    remedy: undefined,
  });
});
