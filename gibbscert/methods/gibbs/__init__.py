"""Certify the Gibbs posterior, by HMC at each β and thermodynamic integration."""
