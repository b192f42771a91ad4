import { expect, test } from 'vitest';
import { rebase } from './rebase';

const buckets = (...names: string[]) => ({ storage: { buckets: names.map((name) => ({ name })) } });

test('changes to different fields are combined', () => {
  const mine = { displayName: 'New', quota: { hard: { pods: '5' } } };
  const theirs = { displayName: 'Old', quota: { hard: { cpu: '2' } }, credentialsRevision: 1 };
  expect(rebase({ displayName: 'Old' }, mine, theirs)).toEqual({
    spec: { displayName: 'New', quota: { hard: { pods: '5', cpu: '2' } }, credentialsRevision: 1 },
    clashes: [],
  });
});

test('what each added to a list stays, and what either removed goes', () => {
  const result = rebase(buckets('a', 'b'), buckets('b', 'mine'), buckets('a', 'theirs'));
  expect(result).toEqual({ spec: buckets('theirs', 'mine'), clashes: [] });
});

test('emptying a list does not take what the other added to it', () => {
  expect(rebase(buckets('a'), {}, buckets('a', 'b')).spec).toEqual(buckets('b'));
});

test('where both changed one value, hers stays and the clash is told', () => {
  expect(rebase({ profile: 'a' }, { profile: 'mine' }, { profile: 'theirs' })).toEqual({
    spec: { profile: 'mine' },
    clashes: [{ field: 'spec.profile', from: 'theirs', to: 'mine' }],
  });
});

test('removing an item that the other changed is a clash', () => {
  const changed = { name: 'a', versioning: true };
  const theirs = { storage: { buckets: [changed, { name: 'b' }] } };
  expect(rebase(buckets('a', 'b'), buckets('b'), theirs)).toEqual({
    spec: buckets('b'),
    clashes: [{ field: 'spec.storage.buckets[0]', from: changed, to: undefined }],
  });
});
