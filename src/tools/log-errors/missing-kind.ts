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

/** Finds what a client says that the server lacks: `Certificate` in `no matches for kind "Certificate"`. */
export function missingKindIn(text: string): MissingKind | undefined {
  for (const form of FORMS) {
    const { group, version, name } = form.exec(text)?.groups ?? {};
    if (name) return { group, version, name };
  }
  return undefined;
}
