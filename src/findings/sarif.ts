import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import { VERSION } from '../system/version.js';
import { subjectName } from './names.js';
import { type Finding, FINDING_CODES, type Report, type Severity } from './types.js';

// SARIF has no level for "not known", and such a finding fails the run.
const LEVELS: Record<Severity, string> = { error: 'error', unknown: 'error', warning: 'warning', info: 'note' };

/** SARIF 2.1.0, for code scanning. */
export function reportSarif(report: Report): unknown {
  // GitHub refuses a file with a result that has no place, so what is said of the whole run is a notification.
  const findings = report.findings.filter(({ location, subject }) => location ?? subject);
  const toolExecutionNotifications = report.findings
    .filter(({ location, subject }) => !location && !subject)
    .map((finding) => ({
      descriptor: { id: finding.code },
      level: LEVELS[finding.severity],
      message: { text: messageOf(finding) },
    }));
  const invocations = [{ executionSuccessful: true, toolExecutionNotifications }];
  const codes = [...new Set(findings.map(({ code }) => code))];
  const rules = codes.map((id) => ({ id, shortDescription: { text: FINDING_CODES[id] } }));
  const results = findings.map((finding) => ({
    ruleId: finding.code,
    ruleIndex: codes.indexOf(finding.code),
    level: LEVELS[finding.severity],
    message: { text: messageOf(finding) },
    locations: locationsOf(finding),
    properties: { severity: finding.severity, image: finding.image },
  }));
  return {
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [{ tool: { driver: { name: 'lockstep', version: VERSION, rules } }, invocations, results }],
  };
}

function messageOf({ subject, message, fix }: Finding): string {
  const text = `${subject ? `${subjectName(subject)}: ` : ''}${message}${fix ? `\nFix: ${fix}` : ''}`;
  // Square brackets would make a link.
  return text.replace(/[[\]]/g, '\\$&');
}

function locationsOf({ location, subject }: Finding): unknown[] {
  const physicalLocation = location && {
    artifactLocation: { uri: uriOf(location.file) },
    ...(location.line && { region: { startLine: location.line } }),
  };
  return [{ physicalLocation, logicalLocations: subject && [{ fullyQualifiedName: subjectName(subject) }] }];
}

function uriOf(file: string): string {
  return isAbsolute(file) ? pathToFileURL(file).href : file.split(/[\\/]/).map(encodeURIComponent).join('/');
}
