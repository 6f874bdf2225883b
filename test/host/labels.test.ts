import { expect, test } from 'vitest';
import { tensorOf } from '../../src/base/elements.js';
import { range } from '../../src/base/math.js';
import { topClasses } from '../../src/cli/classes.js';
import { parseLabels } from '../../src/host/labels.js';
import { fuzzText } from '../support/fuzz.js';

const FORMS = [
  ['.txt', 'no\r\ndog, hound \r\n\r\n'],
  ['.txt', '0 no\n1 dog, hound\n'],
  ['.txt', '{0: \'no\',\n 1: "dog, hound"}'],
  ['.json', '["no", "dog, hound"]'],
  ['.json', '{"id2label": {"1": "dog, hound", "0": "no"}, "label2id": {}}'],
  ['.json', '{"0": ["n1", "no"], "1": ["n2", "dog, hound"]}'],
  ['.json', '{\n\t"dog, hound": 1,\n\t"no": 0\n}'],
  ['.json', '{"1": "no", "2": "dog, hound"}'],
  ['.yaml', 'path: ../data\nnames:\n  0: no\n  1: dog, hound\n'],
  ['.yml', "nc: 2\nnames: [no, 'dog, hound']\n"],
  ['.csv', 'index,mid,display_name\n1,/m/2,"dog, hound"\n0,/m/1,no\n'],
  ['.csv', '0;no\n1;dog, hound\n'],
];

test.for(FORMS)('labels are read from %s %j', ([extension, text]) => {
  expect(parseLabels(text, extension)).toEqual(['no', 'dog, hound']);
});

test('labels keep their places', () => {
  expect(parseLabels('[PAD]\n\ncat')).toEqual(['[PAD]', '', 'cat']);
  expect(parseLabels('1 euro\n2 euros')).toEqual(['1 euro', '2 euros']);
  expect(() => parseLabels('{"0": "cat", "2": "dog"}')).toThrow('no name for class 1');
  expect(() => parseLabels('{"cat": 0, "dog": 0}')).toThrow('names class 0 twice');
  expect(() => parseLabels('{"cat": 0, "dog": 1, "eel": "n/a"}')).toThrow('"eel" must be a whole number, not "n/a"');
  expect(() => parseLabels('a,b\nc,d', '.csv')).toThrow('columns are unclear');
});

test.for(['', '.csv'])('labels survive damage as %j', (extension) => {
  const texts = FORMS.map(([, text]) => text);
  expect(fuzzText(texts, (text) => parseLabels(text, extension), { runs: 300 }).refused).toBeGreaterThan(20);
});

test('a count that could be off at either end is not guessed', () => {
  const best = (count: number, names: string[], offset?: number) =>
    topClasses(
      [
        tensorOf(
          'f32',
          [1, count],
          range(count).map((at) => (at === 1 ? 1 : 0)),
        ),
      ],
      { names, offset },
      1,
    )[0][0].label;
  expect(() => best(3, ['a', 'b'])).toThrow('--label-offset 1 if the odd one is the first, or 0');
  expect([best(3, ['a', 'b'], 1), best(3, ['a', 'b'], 0), best(2, ['background', 'a', 'b'])]).toEqual(['a', 'b', 'b']);
  expect(best(1001, range(1000).map(String))).toBe('0');
});
