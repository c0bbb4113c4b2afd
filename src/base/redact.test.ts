import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { isSecretKey, maskSecrets, redactText, secretsIn, urlHoldsSecret } from './redact.ts';

describe('isSecretKey', () => {
  it.each([
    'redfish_password',
    'redfish_passwd',
    'ipmi_pass',
    'adminPass',
    'BMC-PWD',
    'rescue_password',
    'password2',
    'agent_secret_token',
    'X-Auth-Token',
    'image_pull_secret',
    'configdrive',
    'config_drive',
    'user_data',
    'snmp_community_write',
    'snmp_auth_key',
    'snmp_priv_key',
    'ipmi_hex_kg_key',
    'ssh_key_contents',
    'apiKey',
  ])('knows %s', (key) => expect(isSecretKey(key)).toBe(true));

  it.each([
    'redfish_username',
    'redfish_auth_type',
    'ipmi_priv_level',
    'snmp_auth_protocol',
    'vendor_passthru',
    'bypass',
    'public_keys',
    'sort_key',
    'design',
    'image_source',
    'secure_boot',
    '',
  ])('leaves %s', (key) => expect(isSecretKey(key)).toBe(false));
});

it.each([
  ['http://u:p@host/x', true],
  ['https://token@host/x', true],
  ['http://u:p/q@host/x', true],
  ['https://host/x?sig=abc', true],
  ['https://host:8443/x@y', false],
  ['https://[::1]:8000/x@y', false],
  ['oci://registry/image@sha256:00', false],
  ['is it up? yes', false],
])('urlHoldsSecret(%s) is %s', (text, expected) => expect(urlHoldsSecret(text)).toBe(expected));

it('masks deeply, and copies', () => {
  const text =
    '{"a":[{"ipmi_password":1234}],"configdrive":{"x":1},"token":null,"has_token":true,"__proto__":{"pw":"x"}}';
  const original: unknown = JSON.parse(text);
  expect(JSON.stringify(maskSecrets(original))).toBe(
    '{"a":[{"ipmi_password":"******"}],"configdrive":"******","token":null,"has_token":true,"__proto__":{"pw":"******"}}',
  );
  expect(JSON.stringify(original)).toBe(text);
});

it('masks the value of a setting that names a password', () => {
  const pairs = ['AdminPassword', 'PasswordStatus'].map((name) => ({ name, value: name.toLowerCase() }));
  expect(maskSecrets(pairs).map(({ value }) => value)).toEqual(['******', 'passwordstatus']);
  expect(secretsIn(pairs)).toEqual(['adminpassword']);
});

it('finds the literal secrets of a document', () => {
  const info = { a: { ipmi_password: 'one' }, tokens: ['two'], pw: '', url: 'http://u:thr%40ee@h/x?sig=four&page=2' };
  expect(secretsIn(info)).toEqual(['one', 'two', 'thr@ee', 'four']);
});

describe('redactText', () => {
  const operation = '0b9f3c1e-8a54-4d0e-9f57-6f1f0c2f7a11';
  it.each([
    ['GET http://u:s3cret@host/x?sig=abc: 404', 'GET http://******@host/x?sig=******: 404'],
    ['(https://u:p@ss@h/x?a=1&YWJj==).', '(https://******@h/x?a=******&******).'],
    ['postgres://u:p/w#d@db/name', 'postgres://******@db/name'],
    ["['http://a/x','http://u:p@b/y']", "['http://a/x','http://******@b/y']"],
    [`http://h/boot/${operation}/Zm9v-_/boot.iso`, `http://h/boot/${operation}/******/boot.iso`],
    ['ro ipa-agent-token=abc quiet', 'ro ipa-agent-token=****** quiet'],
    ['/v1/heartbeat/x?agent_token=abc&b=1', '/v1/heartbeat/x?agent_token=******&b=1'],
    ['{"Password": "a\\"b", "n": 1}', '{"Password": "******", "n": 1}'],
    ["{'ipmi_password': 'a b'}", "{'ipmi_password': '******'}"],
    ['{"pw":1234,"token":null}', '{"pw":"******","token":null}'],
    ['{"configdrive":{"a":["}"]},"n":1}', '{"configdrive":"******","n":1}'],
    ['{"password":"cut sho', '{"password":"******"'],
    ['user: u\npassword: hunter2\n', 'user: u\npassword: ******\n'],
    ['Authorization: Basic dTpw\r\nHost: h', 'Authorization: ******\r\nHost: h'],
    ['sent X-Auth-Token: abc and failed', 'sent X-Auth-Token: ****** and failed'],
    ['sent Bearer eyJhbGciOi.eyJzdWIi.c2ln and failed', 'sent Bearer ****** and failed'],
    [`no wrought_${'A'.repeat(43)} here`, 'no ****** here'],
  ])('%j', (text, expected) => {
    expect(redactText(text)).toBe(expected);
    expect(redactText(expected)).toBe(expected);
  });

  it.each([
    'Missing redfish_password: add it to driver_info.',
    'Basic authentication failed at https://[::1]:8000/redfish/v1/ for admin@example.org.',
    'Send a token as a Bearer token or in X-Auth-Token.',
    'Use --set auth_strategy=token or --set secrets.key_file=/etc/wrought/key.',
    'Is it http://host/x?',
  ])('leaves %j', (text) => expect(redactText(text)).toBe(text));

  it('masks known values, also escaped, without garbling words', () => {
    expect(redactText('a"b c, a\\"b c, a%22b%20c', ['a"b c'])).toBe('******, ******, ******');
    expect(redactText('admin is no administrator', ['admin', 'a'])).toBe('****** is no administrator');
  });

  it('keeps a JSON line JSON, and hides a secret at any depth of quoting', () => {
    const hides = fc.property(fc.string(), fc.string(), (before, after) => {
      const document = { password: `${before}PLANTED${after}`, kept: 1 };
      expect(JSON.parse(redactText(JSON.stringify(document)))).toEqual({ password: '******', kept: 1 });
      const nested = JSON.parse(redactText(JSON.stringify({ body: JSON.stringify(document) }))) as { body: string };
      expect(JSON.parse(nested.body)).toEqual({ password: '******', kept: 1 });
    });
    fc.assert(hides, { seed: 1, numRuns: 500 });
  });

  // A quadratic scan would need hours for these, and so meet the test's time limit.
  it.each(['a', 'a://', '://a:', 'pw: ', 'pw:', 'pw="', '"pw":[', '?', 'Bearer ', '/boot/', 'pw:a'])(
    'gets through a megabyte of %j',
    (piece) => expect(redactText(`@ ${piece.repeat(2 ** 20 / piece.length)}`)).toMatch(/^@ /),
  );
});
