"""HMC at each β, and thermodynamic integration."""
