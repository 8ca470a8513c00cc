/** The image that this release published. The build replaces the variable with its value, which only a release sets. */
export const RELEASE_IMAGE: string | undefined = process.env.KUBEREACH_RELEASE_IMAGE || undefined;
