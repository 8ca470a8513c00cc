const QUANTITY = /^\+?(\d+\.?\d*|\.\d+)(?:[eE]([+-]?\d+)|([numkMGTPE])|([KMGTPE])i)?$/;

const POWERS_OF_TEN: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const POWERS_OF_1024: Record<string, number> = { K: 1, M: 2, G: 3, T: 4, P: 5, E: 6 };

/** Reads a quantity such as `250m`, `1e3` or `64Mi` in thousandths, rounded up as the apiserver does. */
export function parseQuantity(text: string | undefined): number | undefined {
  const [, digits, exponent = 0, decimalSuffix = '', binarySuffix = ''] =
    QUANTITY.exec(text?.trim() ?? '') ?? [];
  if (digits === undefined) return undefined;
  const powerOfTen = POWERS_OF_TEN[decimalSuffix] ?? Number(exponent);
  const powerOf1024 = POWERS_OF_1024[binarySuffix] ?? 0;
  // The exponent is applied as text, because multiplying a fraction by 1000 can add an error that would be rounded up.
  const thousandths = Number(`${digits}e${powerOfTen + 3}`);
  return Math.ceil(thousandths * 1024 ** powerOf1024);
}

/** Reads a quantity in whole units, such as bytes. One that is absent is 0. */
export function numberOf(quantity: string | undefined): number {
  return (parseQuantity(quantity) ?? 0) / 1000;
}
