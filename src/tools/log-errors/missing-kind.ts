import { NAME } from '../../diagnosis/admission.ts';

/** A kind or a resource that a client did not find, as far as its error names it. */
export interface MissingKind {
  group?: string;
  version?: string;
  name: string;
}

const KIND = '(?<name>\\w{1,63})';
const VERSION = '(?<version>v\\d\\w{0,9})';
const GROUP = `(?<group>${NAME})`;

/** The ways in which clients name it, with the fullest first. */
const FORMS = [
  `no matches for kind "${KIND}"(?: in version "(?:${GROUP}/)?${VERSION}")?`,
  `no matches for ${GROUP}?/${VERSION}?, Resource=${KIND}`,
  `/apis/${GROUP}/${VERSION}(?:/namespaces/[\\w-]{1,63})?/${KIND}`,
  `requested resource \\(\\w{1,20} ${KIND}(?:\\.${GROUP})?`,
  `resource type "${KIND}"`,
  `[Ff]ailed to (?:list|watch) \\*${VERSION}\\.(?!PartialObject)${KIND}`,
].map((source) => new RegExp(source));

export function missingKindIn(text: string): MissingKind | undefined {
  const { group, version, name } = FORMS.map((form) => form.exec(text)?.groups).find(Boolean) ?? {};
  return name ? { group, version, name } : undefined;
}
